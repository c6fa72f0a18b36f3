apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ovnverify
  namespace: ovnverify
spec:
  selector:
    matchLabels:
      app: ovnverify
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      # Every series gets the Node's name, in place of the one that OVN has for it.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
      metricRelabelings:
        - action: labeldrop
          regex: exported_node
