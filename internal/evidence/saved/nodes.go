package saved

import (
	"cmp"
	"context"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Node is one chassis that the evidence is about.
type Node struct {
	Chassis, Hostname string

	bundle *Bundle
	peers  []*Node
	// described is set if its own database or a capture names it.
	described bool
	// anchors are the members that name it; its other files lie near them.
	anchors    []*member
	southbound []*member // those in which it is not a remote chassis
	local      localdb.DB
}

// Name is what a person would call the node.
func (n *Node) Name() string { return cmp.Or(n.Hostname, n.Chassis) }

// Nodes lists the nodes that describe themselves, and those of any southbound
// database that has none of them. Evidence that names none gives one without a name.
func (b *Bundle) Nodes(ctx context.Context) ([]*Node, error) {
	var nodes []*Node
	named := func(chassis, hostname string) *Node {
		i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Chassis == chassis })
		if i < 0 {
			i, nodes = len(nodes), append(nodes, &Node{Chassis: chassis, bundle: b})
		}
		nodes[i].Hostname = cmp.Or(nodes[i].Hostname, hostname)
		return nodes[i]
	}
	captured := map[string]string{} // the chassis of each capture's folder
	for _, m := range b.manifests {
		captured[path.Dir(m.name)] = m.manifest.Chassis
		n := named(m.manifest.Chassis, "")
		n.anchors = append(n.anchors, m)
	}
	for _, m := range slices.SortedStableFunc(slices.Values(b.locals), byDatabaseRank) {
		if chassis := cmp.Or(captured[path.Dir(m.name)], m.local.Chassis()); chassis != "" {
			n := named(chassis, m.local.Hostname())
			if n.anchors = append(n.anchors, m); n.local.Snapshot == nil {
				n.local = m.local
			}
		}
	}

	for _, n := range nodes {
		n.described = true
	}
	isDescribed := func(c ovnsb.Chassis) bool {
		return slices.ContainsFunc(nodes, func(n *Node) bool { return n.described && n.Chassis == c.Name })
	}
	if len(nodes) == 0 || len(b.southbound) > 1 {
		listed, err := b.chassisLists(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range b.southbound {
			known := slices.ContainsFunc(listed[m], isDescribed)
			for _, c := range listed[m] {
				if known && !isDescribed(c) {
					continue
				}
				n := named(c.Name, c.Hostname)
				if n.southbound = append(n.southbound, m); !known && len(listed[m]) == 1 {
					n.anchors = append(n.anchors, m)
				}
			}
		}
	}
	if len(nodes) == 0 {
		named("", "")
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.Name(), b.Name()) })
	for _, n := range nodes {
		n.peers = nodes
	}
	return nodes, nil
}

// LostNodes returns, after Nodes, the unreadable files that may each be a
// node's. One inside an sos report is not: that report's node is known.
func (b *Bundle) LostNodes() []Unreadable {
	lost := slices.Clone(b.unreadable)
	for _, m := range b.flows {
		if report := sosReport(m); report != "" {
			lost = slices.DeleteFunc(lost, func(u Unreadable) bool { return strings.HasPrefix(u.Name, report) })
		}
	}
	return lost
}

// chassisLists returns each southbound database's own chassis.
func (b *Bundle) chassisLists(ctx context.Context) (map[*member][]ovnsb.Chassis, error) {
	lists := map[*member][]ovnsb.Chassis{}
	for source, members := range bySource(b.southbound) {
		err := read(ctx, source, members, func(m *member, r io.Reader) error {
			s, err := ovsdb.ReadFile(r, tables.SouthboundDB, tables.Chassis())
			if err != nil && len(b.southbound) > 1 && ctx.Err() == nil {
				b.skip(m.name, damaged(m.name, err)) // the other nodes can still be checked
				return nil
			} else if err != nil {
				return err
			}
			p, err := ovnsb.Parse(s.File())
			if err == nil {
				lists[m] = slices.DeleteFunc(p.Chassis, func(c ovnsb.Chassis) bool { return c.Remote })
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return lists, nil
}

// Choose returns the node with this chassis name or host name, or the only one.
func (b *Bundle) Choose(ctx context.Context, name string) (*Node, error) {
	nodes, err := b.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	// A must-gather has every node's databases; an sos report beside it says which node is meant.
	if described := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !n.described }); name == "" && len(described) == 1 {
		return described[0], nil
	}
	var choices []string
	for _, n := range nodes {
		short, _, _ := strings.Cut(n.Hostname, ".")
		if name == "" && len(nodes) == 1 || name != "" && slices.Contains([]string{n.Chassis, n.Hostname, short}, name) {
			return n, nil
		}
		if choices = append(choices, n.Name()); n.Name() != n.Chassis {
			choices[len(choices)-1] += " (" + n.Chassis + ")"
		}
	}
	switch {
	case name != "" && len(nodes) == 1 && len(b.southbound) <= 1:
		// ovn-controller may run under another name than the local database's.
		n := *nodes[0]
		n.Chassis, n.peers = name, nil
		return &n, nil
	case name != "":
		return nil, errs.Newf(errs.ErrNoMatch, "the evidence has no node %q; it has %s", name, plaintext.List(choices, 50))
	case len(b.flows) == 0 && len(b.locals) == 0 && len(distinct(b.southbound)) == 1:
		return &Node{bundle: b}, nil // central databases alone say the same of every node
	}
	return nil, errs.Newf(errs.ErrAmbiguous, "the evidence has %d nodes; choose one with --chassis: %s", len(nodes), plaintext.List(choices, 50))
}

// nearness says how surely m is n's: by a name in its path, or by how much of
// its path it shares with the members that describe n.
func (n *Node) nearness(m *member) (score int) {
	for _, anchor := range n.anchors {
		score = max(score, 2*commonPrefix(m.name, anchor.name))
	}
	for _, name := range []string{n.Chassis, n.Hostname} {
		if name != "" && len(n.peers) > 1 && regexp.MustCompile(`(^|[/_.-])`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`($|[/_.-])`).MatchString(m.name) {
			return score + 1
		}
	}
	return score
}

// owned returns the members that no other node is nearer to.
func (n *Node) owned(members []*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		own := n.nearness(m)
		return slices.ContainsFunc(n.peers, func(peer *Node) bool { return peer.nearness(m) > own })
	})
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
