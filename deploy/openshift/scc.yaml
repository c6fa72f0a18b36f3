# No narrower built-in constraint allows hostPath, DAC_OVERRIDE and spc_t together.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ovnverify-scc
  namespace: ovnverify
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:openshift:scc:privileged
subjects:
  - kind: ServiceAccount
    name: ovnverify
    namespace: ovnverify
