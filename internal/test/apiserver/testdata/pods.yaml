# The image is nearly empty, since the guest is slow to unpack one. Each container has the host's programs.
apiVersion: v1
kind: Pod
metadata: {name: ovnkube-node-worker2, namespace: ovn-kubernetes, labels: {app: ovnkube-node}}
spec:
  nodeName: worker2
  hostNetwork: true
  hostPID: true
  containers:
    - name: ovn-controller
      image: localhost/base
      imagePullPolicy: Never
      command: [ovn-controller, --pidfile, "-vsyslog:off"]
      volumeMounts: &mounts
        - {name: usr, mountPath: /usr}
        - {name: run, mountPath: /var/run/ovn}
        - {name: run, mountPath: /var/run/openvswitch}
    - name: ovnkube-controller
      image: localhost/base
      imagePullPolicy: Never
      securityContext: {privileged: true}
      volumeMounts: *mounts
  volumes:
    - {name: usr, hostPath: {path: /usr}}
    - {name: run, hostPath: {path: /var/run/openvswitch}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: shop, labels: {app: web}}
spec:
  nodeName: worker2
  containers:
    - name: app
      image: localhost/base
      imagePullPolicy: Never
      volumeMounts: [{name: usr, mountPath: /usr}]
  volumes: [{name: usr, hostPath: {path: /usr}}]
---
apiVersion: v1
kind: Pod
metadata: {name: db-0, namespace: shop, labels: {app: db}}
spec:
  nodeName: worker2
  containers:
    - name: app
      image: localhost/base
      imagePullPolicy: Never
      command: [/busybox, nc, -ll, -p, "8080", -e, /busybox, echo, db-0]
