// Package apiserver tests against a real Kubernetes control plane; "make test-kube" runs it.
package apiserver
