package service

import (
	"fmt"
	"testing"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// BenchmarkPlatformOnOVNKubernetes is what a node pays for the platforms that it is not on.
func BenchmarkPlatformOnOVNKubernetes(b *testing.B) {
	s := newScene()
	for i := range 25_000 {
		name := fmt.Sprint("demo/s", i)
		s.LoadBalancers = append(s.LoadBalancers, &ovnnb.LoadBalancer{Name: "Service_" + name + "_TCP_cluster", Service: name})
	}
	pass := &analysis.Pass{Node: s.node()}
	for b.Loop() {
		runPlatform(pass)
	}
}
