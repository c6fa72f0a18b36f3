package saved

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Node is one chassis that the evidence is about.
type Node struct {
	Chassis, Hostname string

	bundle *Bundle
	// names finds nodes in paths. It is nil for a node that has no peers.
	names *nameIndex
	// own are the files that no other node is nearer to.
	own map[part.Name][]*member
	// described is set if its own database or a capture names it.
	described bool
	// named is set if the user did.
	named bool
	// anchors are the members that name it; its other files lie near them.
	anchors    []*member
	southbound []*member // those in which it is not a remote chassis
	local      localdb.DB
}

// Name is what a person would call the node.
func (n *Node) Name() string { return cmp.Or(n.Hostname, n.Chassis) }

// Bundle is the evidence that the node is part of.
func (n *Node) Bundle() *Bundle { return n.bundle }

// Nodes lists the nodes that describe themselves, and those of any southbound
// database that has none of them. Evidence that names none gives one without a name.
func (b *Bundle) Nodes(ctx context.Context) ([]*Node, error) { return b.nodes(ctx, false) }

// nodes reads a lone southbound database only if it must, or if hostnames is set.
func (b *Bundle) nodes(ctx context.Context, hostnames bool) ([]*Node, error) {
	b.objectFiles = b.sortObjectFiles()
	b.northboundPaths = newPathIndex(b.files[part.Northbound])
	b.southboundPaths = newPathIndex(b.files[part.Southbound])
	byChassis := roster{}
	b.addDescribed(byChassis)
	if len(byChassis) == 0 || len(b.files[part.Southbound]) > 1 || hostnames {
		if err := b.addListed(ctx, byChassis); err != nil {
			return nil, err
		}
	}
	if len(byChassis) == 0 {
		byChassis.node(b, "", "")
	}
	nodes := slices.SortedFunc(maps.Values(byChassis), func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Chassis, b.Chassis))
	})
	b.shareOut(nodes)
	return nodes, nil
}

// A roster holds nodes by chassis name.
type roster map[string]*Node

func (r roster) node(b *Bundle, chassis, hostname string) *Node {
	if r[chassis] == nil {
		r[chassis] = &Node{Chassis: chassis, bundle: b}
	}
	n := r[chassis]
	n.Hostname = cmp.Or(n.Hostname, hostname)
	return n
}

// addDescribed adds the nodes that a capture or their own database names.
func (b *Bundle) addDescribed(nodes roster) {
	for _, m := range b.files[manifests] {
		n := nodes.node(b, m.manifest.Chassis, "")
		n.anchors, n.described = append(n.anchors, m), true
	}
	for _, m := range slices.SortedStableFunc(slices.Values(b.files[part.Local]), byDatabaseRank) {
		chassis := m.local.Chassis()
		if captured := b.manifestIn[path.Dir(m.name)]; captured != nil {
			chassis = cmp.Or(captured.Chassis, chassis)
		}
		if chassis == "" {
			continue
		}
		n := nodes.node(b, chassis, m.local.Hostname())
		n.anchors, n.described = append(n.anchors, m), true
		if n.local.Snapshot == nil {
			n.local = m.local
		}
	}
}

// addListed ties each southbound database to its described nodes or, if it has
// none, adds all of its own chassis.
func (b *Bundle) addListed(ctx context.Context, nodes roster) error {
	isDescribed := func(c ovnsb.Chassis) bool { return nodes[c.Name] != nil && nodes[c.Name].described }
	for _, m := range b.files[part.Southbound] {
		listed, err := ownChassis(ctx, m)
		if err != nil && len(b.files[part.Southbound]) > 1 && ctx.Err() == nil {
			b.skip(m.name, err) // the other nodes can still be checked
		} else if err != nil {
			return err
		}
		known := slices.ContainsFunc(listed, isDescribed)
		for _, c := range listed {
			if known && !isDescribed(c) {
				continue
			}
			n := nodes.node(b, c.Name, c.Hostname)
			n.southbound = append(n.southbound, m)
			if !known && len(listed) == 1 {
				n.anchors = append(n.anchors, m)
			}
		}
	}
	return nil
}

// ownChassis returns the chassis of a southbound database that are not remote.
func ownChassis(ctx context.Context, m *member) ([]ovnsb.Chassis, error) {
	p, err := readPlacement(ctx, m, tables.Chassis())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(p.Chassis, func(c ovnsb.Chassis) bool { return c.Remote }), nil
}

// LostNodes returns, after Nodes, the unreadable files that may each be a
// node's. One inside an sos report is not: that report's node is known.
func (b *Bundle) LostNodes() []Unreadable {
	reports := map[string]bool{}
	for _, m := range b.files[part.Flows] {
		reports[sosReport(m)] = true
	}
	return slices.DeleteFunc(slices.Clone(b.unreadable), func(u Unreadable) bool {
		for i := range len(u.Name) {
			if u.Name[i] == '/' && reports[u.Name[:i+1]] {
				return true
			}
		}
		return false
	})
}

// Choose returns the node with this chassis name or host name, or the only one.
func (b *Bundle) Choose(ctx context.Context, name string) (*Node, error) {
	nodes, err := b.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	if name != "" {
		return b.chooseByName(nodes, name)
	}
	described := where(nodes, func(n *Node) bool { return n.described })
	switch {
	case len(nodes) == 1:
		return nodes[0], nil
	case len(described) == 1:
		// A must-gather has every node's databases; an sos report beside it says which node is meant.
		return described[0], nil
	case len(b.files[part.Flows]) == 0 && len(b.files[part.Local]) == 0 && len(distinct(b.files[part.Southbound])) == 1:
		// Central databases alone say the same of every node.
		anyNode := &Node{bundle: b}
		b.shareOut([]*Node{anyNode})
		return anyNode, nil
	}
	return nil, errs.Newf(errs.ErrAmbiguous,
		"the evidence has %d nodes; choose one with --chassis: %s", len(nodes), choices(nodes))
}

func (b *Bundle) chooseByName(nodes []*Node, name string) (*Node, error) {
	found := evidence.Named(nodes, name, func(n *Node) (string, string) { return n.Chassis, n.Hostname })
	if len(found) == 1 {
		found[0].named = true
		return found[0], nil
	} else if len(found) > 1 {
		return nil, evidence.SeveralNamed(name, choices(found))
	}
	if len(nodes) > 1 || len(b.files[part.Southbound]) > 1 {
		return nil, errs.Newf(errs.ErrNoMatch, "the evidence has no node %q; it has %s", name, choices(nodes))
	}
	// ovn-controller may run under another name than the local database's.
	nodes[0].Chassis, nodes[0].named = name, true
	return nodes[0], nil
}

func where(nodes []*Node, matches func(*Node) bool) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !matches(n) })
}

func choices(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name()
		if n.Name() != n.Chassis {
			names[i] += " (" + n.Chassis + ")"
		}
	}
	return plaintext.List(names, 50)
}
