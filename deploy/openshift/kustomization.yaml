resources:
  - ../base
  - scc.yaml
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: ovnverify
        annotations:
          # Without this, the cluster's default selector keeps the pods off some nodes.
          openshift.io/node-selector: ""
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: ovnverify
        namespace: ovnverify
      spec:
        template:
          spec:
            containers:
              - name: ovnverify
                securityContext:
                  seLinuxOptions:
                    type: spc_t # no confined type may connect to the host's sockets
                volumeMounts:
                  - name: ovn
                    mountPath: /var/run/ovn
                    readOnly: true
            volumes:
              - name: ovn
                hostPath:
                  path: /var/run/ovn-ic
                  type: Directory
