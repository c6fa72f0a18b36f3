package cluster

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// zoneOf returns the summary of one of some healthy zones, which each have a subnet and a tunnel address.
func zoneOf(node, nodes int) summary {
	host := end{segment: segment{network: "transit"}, port: fmt.Sprint("k8s-", node)}
	s := summary{ends: map[segment]end{host.segment: host}}
	for other := range nodes {
		for _, kind := range []topicKind{tunnelAddress, tunnelKeys, route} {
			c := claim{topic{kind: kind, name: fmt.Sprint("node", other)}, fmt.Sprint("value", other)}
			if other == node {
				s.own = append(s.own, ownClaim{topic: c.topic, values: []string{c.value}, end: host, required: true})
			} else {
				s.beliefs = append(s.beliefs, c)
			}
		}
	}
	return s
}

func TestDisputes(t *testing.T) {
	const nodes = 4
	for name, c := range map[string]struct {
		change func(zones []summary)
		want   []string
	}{
		"all agree": {func([]summary) {}, nil},
		"one node is out of date": {
			func(zones []summary) { zones[3].beliefs[0].value = "old" },
			[]string{"[3]: for the tunnel address of node0, owner has value0, and believer has old"},
		},
		"all others are, and come first": {
			func(zones []summary) {
				zones[2].own[0].values, zones[3].beliefs = []string{"new"}, zones[3].beliefs[1:]
			},
			[]string{
				"[0 1 3]: for the tunnel address of node2, owner has new, and believer has value2",
				"[3]: for the tunnel address of node0, owner has value0, and believer has none",
			},
		},
		"any of several addresses will do": {
			func(zones []summary) { zones[0].own[0].values = []string{"second", "value0"} }, nil,
		},
		"what is not required may be unknown": {
			func(zones []summary) { zones[0].own[0].required, zones[3].beliefs = false, zones[3].beliefs[1:] }, nil,
		},
		"a node without a host there has no say": {
			func(zones []summary) { zones[3] = summary{beliefs: []claim{{zones[0].own[0].topic, "old"}}} }, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			zones := make([]summary, nodes)
			for i := range zones {
				zones[i] = zoneOf(i, nodes)
			}
			c.change(zones)
			var l links
			for i, zone := range zones {
				l.add(i, zone)
			}
			var got []string
			for _, d := range l.disputes() {
				got = append(got, fmt.Sprint(d.believers, ": ", d.describe("owner", "believer")))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func BenchmarkLinksOf500Nodes(b *testing.B) {
	const nodes = 500
	var before, after runtime.MemStats
	for b.Loop() {
		runtime.GC()
		runtime.ReadMemStats(&before)
		var l links
		for i := range nodes {
			l.add(i, zoneOf(i, nodes))
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		assert.Empty(b, l.disputes())
	}
	b.ReportMetric((float64(after.HeapAlloc)-float64(before.HeapAlloc))/(1<<20), "kept-MiB")
}
