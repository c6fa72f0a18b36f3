groups:
  - name: ovnverify
    rules:
      - alert: OVNLoadBalancerBroken
        expr: ovnverify_findings{severity="error"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} {{ $labels.kind }} findings"
          runbook_url: "https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#{{ $labels.kind }}"
      - alert: OVNLoadBalancersUnverified
        expr: ovnverify_findings{kind="unverified"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot verify all of its load balancers"
          runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#unverified
      - alert: OVNVerifyNotChecking
        expr: time() - ovnverify_last_check_timestamp_seconds > 600 or absent(ovnverify_last_check_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No check has completed for ten minutes
          runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#unverified
