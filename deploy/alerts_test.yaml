rule_files:
  - alerts.yaml

tests:
  - name: a fault fires once after two minutes, and an empty Service never does
    interval: 1m
    input_series:
      - series: ovnverify_broken_vips{instance="10.0.0.1:9485",node="node1",service="demo/db",kind="punted"}
        values: _ 1 1 1 1 stale
      - series: ovnverify_findings{instance="10.0.0.1:9485",kind="punted",severity="error"}
        values: 0 2 2 2 2 0
      - series: ovnverify_findings{instance="10.0.0.1:9485",kind="no-backends",severity="info"}
        values: 4+0x5
    alert_rule_test:
      - {eval_time: 2m, alertname: OVNLoadBalancerBroken}
      - eval_time: 4m
        alertname: OVNLoadBalancerBroken
        exp_alerts:
          - exp_labels: {instance: "10.0.0.1:9485", node: node1, service: demo/db, kind: punted, severity: critical}
            exp_annotations:
              summary: demo/db is broken on node1
              description: "1 of its VIPs is broken there: punted. For the cause and the cure, run: kubectl ovnverify check --node node1"
              runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#punted
      - {eval_time: 4m, alertname: OVNNodeBroken}
      - {eval_time: 5m, alertname: OVNLoadBalancerBroken}

  - name: an error without a VIP fires too
    interval: 1m
    input_series:
      - series: ovnverify_findings{instance="10.0.0.1:9485",node="node1",kind="datapath-missing",severity="error"}
        values: 1+0x5
    alert_rule_test:
      - eval_time: 4m
        alertname: OVNNodeBroken
        exp_alerts:
          - exp_labels: {instance: "10.0.0.1:9485", node: node1, kind: datapath-missing, severity: critical}
            exp_annotations:
              summary: "node1 is broken: datapath-missing"
              runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#datapath-missing

  - name: a watcher that cannot check is not silent
    interval: 1m
    input_series:
      - series: ovnverify_findings{instance="node1",kind="unverified",severity="warning"}
        values: 1+0x20
      - series: ovnverify_last_check_timestamp_seconds{instance="node1"}
        values: 0+0x20
      - series: ovnverify_last_check_timestamp_seconds{instance="node2"}
        values: 0+60x20
    alert_rule_test:
      - eval_time: 20m
        alertname: OVNLoadBalancersUnverified
        exp_alerts:
          - exp_labels: {instance: node1, kind: unverified, severity: warning}
            exp_annotations:
              summary: node1 cannot verify all of its load balancers
              runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/findings.md#unverified
      - eval_time: 20m
        alertname: OVNVerifyNotChecking
        exp_alerts:
          - exp_labels: {instance: node1, severity: warning}
            exp_annotations:
              summary: No check has completed on node1 for ten minutes
              runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/monitoring.md#alerts

  - name: one watcher that dies is noticed beside one that lives, and other targets are not ours
    interval: 1m
    input_series:
      - {series: 'up{job="pods",instance="node1"}', values: 1 1 0+0x18}
      - {series: 'ovnverify_check_success{job="pods",instance="node1"}', values: 1 1 stale}
      - {series: 'up{job="pods",instance="node2"}', values: 1+0x20}
      - {series: 'ovnverify_check_success{job="pods",instance="node2"}', values: 1+0x20}
      - {series: 'up{job="pods",instance="other"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: OVNVerifyDown
        exp_alerts:
          - exp_labels: {job: pods, instance: node1, severity: warning}
            exp_annotations:
              summary: The watcher on node1 does not answer
              runbook_url: https://github.com/ovnverify/ovnverify/blob/main/docs/monitoring.md#alerts
