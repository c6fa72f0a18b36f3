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
      # A failed scrape takes a watcher's series away, and its other alerts with them.
      - alert: OVNVerifyDown
        expr: up == 0 and on (job, instance) last_over_time(ovnverify_check_success[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The watcher on {{ $labels.instance }} does not answer"
          runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#unverified
