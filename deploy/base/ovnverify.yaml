apiVersion: v1
kind: Namespace
metadata:
  name: ovnverify
  labels:
    # Only this level allows hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ovnverify
  namespace: ovnverify
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ovnverify
  namespace: ovnverify
spec:
  selector:
    matchLabels:
      app: ovnverify
  template:
    metadata:
      labels:
        app: ovnverify
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9485"
    spec:
      serviceAccountName: ovnverify
      enableServiceLinks: false
      # Only the host's network namespace has the node's tracked connections.
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: ovnverify
          image: localhost/ovnverify # as "make image" names it; docs/monitoring.md shows how to name your copy
          imagePullPolicy: IfNotPresent
          args: [watch, "--listen=[$(POD_IP)]:9485", --capture-dir=/captures]
          env:
            - name: GOMEMLIMIT
              value: 400MiB
            - name: POD_IP # the node's own, and none of its other addresses
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 9485
          # No liveness probe: a restart does not help when OVN is what is down.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 1Gi
          securityContext:
            # The sockets belong to root or to Open vSwitch's user.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE, NET_ADMIN] # the kernel shows connections only with the second
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: openvswitch
              mountPath: /var/run/openvswitch
              readOnly: true
            - name: captures
              mountPath: /captures
            - name: tmp
              mountPath: /tmp
      volumes:
        # The limits keep the watcher from filling the node's disk.
        - name: captures
          emptyDir:
            sizeLimit: 1Gi
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: openvswitch
          hostPath:
            path: /var/run/openvswitch
            type: Directory
