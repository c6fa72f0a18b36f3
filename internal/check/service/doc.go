// Package service compares Kubernetes' Services with a node's northbound
// database, and the nodes' databases with each other.
//
// Rows split, merge and change names from release to release, so only what
// each switch and router ends up with is compared, and only what every release
// of ovn-kubernetes or Kube-OVN agrees on is required.
package service
