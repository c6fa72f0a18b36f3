package service

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/kube"
)

// saved is a scene whose objects come from a file.
func saved() *scene {
	s := newScene()
	s.Complete = false
	s.cluster(both)
	return s
}

// unlisted adds rows of the Services other0, other1 and so on.
func (s *scene) unlisted(namespace string, count int) {
	for i := range count {
		s.row("node1", fmt.Sprintf("10.96.1.%d:80", i), "").Service = fmt.Sprint(namespace, "/other", i)
	}
}

func (s *scene) listAll() {
	listing.ExtentOf(&s.Objects).AllNamespaces = true
	s.Services = append(s.Services, kube.Service{Meta: listed("default", "kubernetes")})
}

func (s *scene) keepSliceOf(name string) {
	s.EndpointSlices = append(s.EndpointSlices, kube.EndpointSlice{Meta: s.slice().Meta, Service: name})
}

func TestWhatSavedObjectsLeaveOutIsNotGone(t *testing.T) {
	const stale, partial, unknown = "stale 10.96.1.0:80 node1", "objects-partial?", "unverified?"
	for _, c := range []struct {
		name, want, says string
		stage            func(*scene)
	}{
		{"a whole namespace", stale, "no longer exists", func(*scene) {}},
		{"few of it", partial, "seems filtered", func(s *scene) { s.unlisted("demo", 3) }},
		{"one given alone", partial, "seems filtered", func(s *scene) { listing.Of(&s.web().Meta).Listed = false }},
		{"a selector", partial, "with a selector", func(s *scene) { listing.Of(&s.web().Meta).Gap = listing.Selected }},
		{"a page", unknown, "one page", func(s *scene) { listing.Of(&s.web().Meta).Gap = listing.Paged }},
		{"its slice is there", unknown, "is filtered", func(s *scene) { s.keepSliceOf("other0") }},
		{"also in a list of all", unknown, "is filtered", func(s *scene) { s.keepSliceOf("other0"); s.listAll() }},
		{"the slice of one without a row", stale, "", func(s *scene) { s.keepSliceOf("gone") }},
		{"its slice lingers, and other rows are behind", "missing 10.96.0.1:81 GR_node1; missing 10.96.0.1:81 node1; " + stale, "",
			func(s *scene) {
				s.keepSliceOf("other0")
				s.listAll()
				s.web().Ports = append(s.web().Ports, kube.Port{Name: "new", Protocol: "tcp", Port: 81})
			}},
		{"it sorts before a file's open end", stale, "", func(s *scene) { listing.Of(&s.web().Meta).Gap = listing.OpenEnded }},
		{"it sorts after that", partial, "cut off", func(s *scene) {
			listing.Of(&s.web().Meta).Gap, s.LoadBalancers[1].Service = listing.OpenEnded, "demo/www"
		}},
		{"another namespace", partial, "only some namespaces", func(s *scene) { s.LoadBalancers[1].Service = "apps/db" }},
		{"that, in a list of all", stale, "", func(s *scene) { s.LoadBalancers[1].Service = "apps/db"; s.listAll() }},
		{"that, read live", "", "", func(s *scene) {
			s.LoadBalancers[1].Service = "apps/db"
			s.Complete, listing.ExtentOf(&s.Objects).OnlyNamespace = true, "demo"
		}},
		{"that, in a cut file", unknown, "apps.yaml is cut", func(s *scene) {
			s.LoadBalancers[1].Service = "apps/db"
			s.Malformed = []kube.Malformed{{Kind: listing.WholeFile, Reason: "apps.yaml is cut"}}
		}},
		{"a list of all without the API's", unknown, "lacks default/kubernetes", func(s *scene) {
			listing.ExtentOf(&s.Objects).AllNamespaces = true
			s.row("node1", "10.96.0.9:443", "").Service = apiService
		}},
		{"it is malformed", unknown, "cannot be read", func(s *scene) {
			s.Malformed = []kube.Malformed{{Kind: "Service", Namespace: "demo", Service: "other0"}}
		}},
	} {
		s := saved()
		s.unlisted("demo", 1)
		c.stage(s)
		if assert.Equal(t, c.want, s.found(), c.name) && c.says != "" {
			assert.Contains(t, s.result().Findings[0].Message, c.says, c.name)
		}
	}
}

func TestABackendIsTooManyOnlyWithAllSlices(t *testing.T) {
	start := func() *scene {
		s := saved()
		s.slice().Endpoints = s.slice().Endpoints[:1]
		return s
	}
	try(t, start, []example{
		{"all", onBoth("differs", "10.96.0.1:80"), func(*scene) {}},
		{"none", "objects-partial?", func(s *scene) { s.EndpointSlices = nil }},
		{"only another Service's", "objects-partial?", func(s *scene) {
			s.Services = append(s.Services, kube.Service{Meta: listed("demo", "db")})
			s.slice().Service = "db"
		}},
		{"one family's", "objects-partial?", func(s *scene) {
			s.web().ClusterIPs = addrs("10.96.0.1", "fd02::1")
			s.row("node1 GR_node1", "[fd02::1]:80", "[fd00::1]:8080")
		}},
		{"a page", "unverified?", func(s *scene) { listing.Of(&s.slice().Meta).Gap = listing.Paged }},
		{"a file's last", "objects-partial?", func(s *scene) { listing.Of(&s.slice().Meta).Gap = listing.OpenEnded }},
		{"a malformed one", "unverified?", func(s *scene) {
			s.Malformed = []kube.Malformed{{Kind: "EndpointSlice", Namespace: "demo", Service: "web"}}
		}},
	})
}

func TestAGapMattersOnlyToWhatIsAsked(t *testing.T) {
	s := saved()
	s.unlisted("apps", 1)
	assert.Empty(t, run(&analysis.Pass{Node: s.node(), Target: expect.Target{Service: "demo/web"}}).Findings)
	s.Datapaths = nil
	assert.Contains(t, s.result().Notes[0], "neither ovn-kubernetes' switch")
}
