# Upstream keeps OVN's sockets beside Open vSwitch's.
resources:
  - ../base
