// Package kube holds what Kubernetes asks of the load balancers: Services,
// EndpointSlices, Nodes, Pods, Namespaces and Kube-OVN's Subnets, as plain
// values with only the fields that ovnverify reads.
//
// [Objects] also keep the NetworkPolicies, out of sight, for ovnverify to explain a denied connection.
//
// [Parse] reads them as JSON or YAML, so the output of kubectl get, a
// must-gather and oc adm inspect all serve. A program with a client of its own
// marshals the lists that it fetched and parses those, or fills in [Objects]
// itself. The package depends on no Kubernetes module.
package kube
