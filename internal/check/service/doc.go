// Package service compares what a platform asks for with a node's northbound database:
// Kubernetes' Services, or Octavia's listeners and pools. It also compares the nodes' databases with each other.
//
// Rows split, merge and change names from release to release, so only what
// each switch and router ends up with is compared, and only what every release
// of ovn-kubernetes, Kube-OVN or Octavia's provider agrees on is required.
package service
