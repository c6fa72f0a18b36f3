# The spec is ../alerts.yaml. "go test ./internal/test/deploy -run Rule -update" copies it here.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ovnverify
  namespace: ovnverify
spec:
  groups:
    - name: ovnverify
      rules:
        - alert: OVNLoadBalancerBroken
          expr: ovnverify_broken_vips > 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.service }} is broken on {{ $labels.node }}"
            description: >-
              {{ $value }} of its VIPs {{ if eq $value 1.0 }}is{{ else }}are{{ end }} broken there: {{ $labels.kind }}.
              For the cause and the cure, run: kubectl ovnverify check --node {{ $labels.node }}
            runbook_url: "https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#{{ $labels.kind }}"
        # Errors that name no VIP, such as a whole switch without flows.
        - alert: OVNNodeBroken
          expr: ovnverify_findings{severity="error"} > 0 unless on (job, instance, kind) ovnverify_broken_vips
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ or $labels.node $labels.instance }} is broken: {{ $labels.kind }}"
            runbook_url: "https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#{{ $labels.kind }}"
        - alert: OVNLoadBalancersUnverified
          expr: ovnverify_findings{kind="unverified"} > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ or $labels.node $labels.instance }} cannot verify all of its load balancers"
            runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#unverified
        - alert: OVNVerifyNotChecking
          expr: time() - ovnverify_last_check_timestamp_seconds > 600 or absent(ovnverify_last_check_timestamp_seconds)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: 'No check has completed on {{ or $labels.node $labels.instance "any node" }} for ten minutes'
            runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/monitoring.md#alerts
        # A failed scrape takes a watcher's series away, and its other alerts with them.
        - alert: OVNVerifyDown
          expr: up == 0 and on (job, instance) last_over_time(ovnverify_check_success[1d])
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "The watcher on {{ or $labels.node $labels.instance }} does not answer"
            runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/monitoring.md#alerts
