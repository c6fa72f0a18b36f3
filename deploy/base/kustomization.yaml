resources:
  - ovnverify.yaml
