# No narrower built-in constraint allows hostPath, the host's network, these capabilities and spc_t together.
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
