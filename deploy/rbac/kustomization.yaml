resources:
  - roles.yaml
