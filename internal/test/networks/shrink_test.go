package networks

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shrink leaves out one thing after another, as long as the network still has a property.
func shrink(n network, still func(network) bool) network {
	for shrunk := true; shrunk; {
		shrunk = false
		for i, candidates := 0, n.smaller(); i < len(candidates); {
			if still(candidates[i]) {
				n, shrunk = candidates[i], true
				candidates = n.smaller()
			} else {
				i++
			}
		}
	}
	return n
}

// smaller returns the networks that lack one thing, the larger things first.
func (n network) smaller() (all []network) {
	if n.fault.kind != "" {
		whole := n
		whole.fault = fault{}
		all = append(all, whole)
	}
	for i := range n.balancers {
		fewer := n
		fewer.balancers = omit(n.balancers, i)
		all = append(all, fewer)
	}
	for _, p := range n.parts {
		all = append(all, n.without(p.name))
	}
	for i, b := range n.balancers {
		add := func(edit func(*balancer)) {
			simpler := n
			simpler.balancers = slices.Clone(n.balancers)
			edit(&simpler.balancers[i])
			all = append(all, simpler.without(""))
		}
		for j := range b.backends {
			add(func(b *balancer) { b.backends = omit(b.backends, j) })
		}
		for j := range b.on {
			add(func(b *balancer) { b.on = omit(b.on, j) })
		}
		if b.checked {
			add(func(b *balancer) { b.checked = false })
		}
		for j := range b.options {
			add(func(b *balancer) { b.options = omit(b.options, j) })
		}
	}
	return slices.DeleteFunc(all, func(smaller network) bool { return len(smaller.parts) == 0 })
}

func omit[T any](list []T, i int) []T { return slices.Delete(slices.Clone(list), i, i+1) }

// without leaves out a part, all that needs it, and any load balancer that has no backend left.
func (n network) without(name string) network {
	gone := map[string]bool{name: true}
	isGone := func(name string) bool { return gone[name] }
	smaller := network{seed: n.seed, shape: n.shape, layout: n.layout, fault: n.fault}
	for _, p := range n.parts {
		if gone[p.name] || slices.ContainsFunc(p.needs, isGone) {
			gone[p.name] = true
		} else {
			smaller.parts = append(smaller.parts, p)
		}
	}
	smaller.hosts = slices.DeleteFunc(slices.Clone(n.hosts), func(h host) bool { return gone[h.name] })
	for _, b := range n.balancers {
		b.backends = slices.DeleteFunc(slices.Clone(b.backends), isGone)
		b.on = slices.DeleteFunc(slices.Clone(b.on), isGone)
		if len(b.backends) > 0 {
			smaller.balancers = append(smaller.balancers, b)
		}
	}
	return smaller
}

func TestShrinkKeepsOnlyWhatMatters(t *testing.T) {
	for seed := range uint64(20) {
		n := generate(seed, features{})
		before := n.String()
		small := shrink(n, func(n network) bool { return len(n.balancers) > 0 })
		assert.Len(t, small.balancers, 1, "%s", small)
		assert.Len(t, small.balancers[0].backends, 1, "%s", small)
		assert.LessOrEqual(t, len(small.parts), 4, "a router, a switch, the backend and any parent:\n%s", small)
		assert.Equal(t, before, n.String(), "the original stays as it was")
		assert.Equal(t, before, generate(seed, features{}).String(), "a seed is one network")
	}
}

// The property is one of real packets: that some connection is denied.
func TestAShrunkNetworkIsRebuiltByItsCommands(t *testing.T) {
	t.Parallel()
	g := &generator{network: network{shape: openStack, layout: layout{chassis: 1}}, families: []family{4}}
	g.random = rand.New(rand.NewPCG(1, 0))
	r := &router{name: "router0"}
	g.addRouterRow(r)
	near, far := g.addLAN(r), g.addLAN(r)
	client, backend := g.addVM(near, 0), g.addVM(far, 0)
	g.addACL(acl{owner: near.name, direction: "to-lport", priority: 1, match: "udp", action: "drop"})
	culprit := acl{owner: far.name, direction: "to-lport", priority: 1, action: "drop"}
	culprit.match = fmt.Sprint("ip4.src == ", client.address(4))
	g.addACL(culprit)
	g.balancers = []balancer{{
		name: "lb0", protocol: "tcp", family: 4, vip: netip.MustParseAddrPort("10.0.200.1:80"),
		backends: []string{client.name, backend.name}, on: []string{near.name, far.name},
	}}

	l := startLab(t, g.layout)
	denied := func(n network) bool {
		return slices.ContainsFunc(l.try(n, quickly, t.TempDir())[0].Outcomes, func(o *outcome) bool {
			return slices.ContainsFunc(o.backends(), o.denied)
		})
	}
	require.True(t, denied(g.network))
	small := shrink(g.network, denied)
	commands := small.String()
	assert.Equal(t, 1, strings.Count(commands, "acl-add"), commands)
	assert.Contains(t, commands, culprit.match)
	assert.NotContains(t, commands, "port-security")
	assert.Len(t, small.balancers[0].backends, 1, commands)
	assert.Len(t, small.balancers[0].on, 1, commands)

	fresh := startLab(t, small.layout)
	fresh.nodes[0].Run("sh", "-ec", commands)
	fresh.built = small
	fresh.sbctl(0, small.waitsForBindings(0)...)
	fresh.startHosts()
	assert.True(t, slices.ContainsFunc(fresh.observe(quickly, t.TempDir()).Outcomes, func(o *outcome) bool {
		return o.offered() && o.fate() == requestLost
	}), commands)
}
