// Package apiserver tests against a real etcd, kube-apiserver and kube-controller-manager
// on loopback; "make test-kube" runs it. No kubelet runs: a test sets each pod's status
// itself, and a script stands in for the last step of "kubectl exec" and "kubectl logs".
package apiserver
