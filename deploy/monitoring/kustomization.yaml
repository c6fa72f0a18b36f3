# Optional, since it needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
  - prometheusrule.yaml
configMapGenerator:
  - name: ovnverify-dashboard
    namespace: ovnverify
    files: [ovnverify.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1" # what the sidecar of Grafana's Helm chart looks for
