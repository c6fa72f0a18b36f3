# Comparing with Kubernetes. Bind it for the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ovnverify-read
rules:
  - apiGroups: [""]
    resources: [services, nodes, namespaces, pods]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [kubeovn.io]
    resources: [subnets]
    verbs: [list]
---
# Reaching the nodes, for cluster, --node and --pod. Bind it only in the
# namespace of OVN's pods: they are privileged, so this is root on every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ovnverify-exec
rules:
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
  # kubectl tries a WebSocket first, which is a get.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
# Fetching a watcher's report, log and captures after an alert. Bind it only in
# the watchers' namespace: their pods can write to OVN's sockets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ovnverify-watcher
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log, pods/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
