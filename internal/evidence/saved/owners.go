package saved

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence/part"
)

// A file belongs to the nodes whose anchors share the most of its path and,
// among those, to any that the path names.

// shareOut gives each node its files. It asks who owns a file, not which files
// a node owns, so that the work grows with the evidence and no faster.
func (b *Bundle) shareOut(nodes []*Node) {
	var names *nameIndex
	if len(nodes) > 1 {
		names = newNameIndex(nodes)
	}
	var anchors []*member
	anchored := map[*member]*Node{}
	for _, n := range nodes {
		n.names, n.own = names, map[part.Name][]*member{}
		for _, anchor := range n.anchors {
			anchors, anchored[anchor] = append(anchors, anchor), n
		}
	}
	anchorPaths := newPathIndex(anchors)
	owners := func(m *member) []*Node {
		nearest, shared := anchorPaths.nearest(m.name)
		named := where(names.in(m.name), func(n *Node) bool { return n.sharedPath(m) == shared })
		switch {
		case len(named) > 0:
			return named
		case shared == 0:
			return nodes
		}
		near := make([]*Node, len(nearest))
		for i, anchor := range nearest {
			near[i] = anchored[anchor]
		}
		return near
	}
	for name, members := range b.files {
		if slices.Contains([]part.Name{part.Local, part.Northbound, part.Kubernetes, manifests}, name) {
			continue // these are tied to their nodes by what they hold, or by the southbound database
		}
		for _, m := range members {
			for _, n := range owners(m) {
				// A node comes once for each of its anchors.
				if own := n.own[name]; len(own) == 0 || own[len(own)-1] != m {
					n.own[name] = append(own, m)
				}
			}
		}
	}
}

// nearness says how surely m is n's.
func (n *Node) nearness(m *member) int {
	score := 2 * n.sharedPath(m)
	if slices.Contains(n.names.in(m.name), n) {
		score++
	}
	return score
}

// sharedPath returns how much of its path m shares with an anchor of n.
func (n *Node) sharedPath(m *member) (longest int) {
	for _, anchor := range n.anchors {
		longest = max(longest, commonPrefix(m.name, anchor.name))
	}
	return longest
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// A pathIndex is members in the order of their names.
type pathIndex []*member

func newPathIndex(members []*member) pathIndex {
	return slices.SortedStableFunc(slices.Values(members), func(a, b *member) int {
		return cmp.Compare(a.name, b.name)
	})
}

func (x pathIndex) position(name string) int {
	return sort.Search(len(x), func(i int) bool { return x[i].name >= name })
}

func (x pathIndex) withPrefix(prefix string) []*member {
	rest := x[x.position(prefix):]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].name, prefix) })]
}

// nearest returns the members that share the longest start with name, and its length.
func (x pathIndex) nearest(name string) (_ []*member, shared int) {
	at := x.position(name)
	for _, neighbour := range x[max(at-1, 0):min(at+1, len(x))] {
		shared = max(shared, commonPrefix(name, neighbour.name))
	}
	return x.withPrefix(name[:shared]), shared
}

// A nameIndex finds nodes by their chassis, host and pod names.
type nameIndex struct {
	nodes   map[string][]*Node
	longest int
}

func newNameIndex(nodes []*Node) *nameIndex {
	x := &nameIndex{nodes: map[string][]*Node{}}
	for _, n := range nodes {
		for _, name := range append(n.podNames(), n.Chassis, n.Hostname) {
			x.nodes[name] = append(x.nodes[name], n)
			x.longest = max(x.longest, len(name))
		}
	}
	return x
}

// in returns the nodes whose name stands in path between separators. A nil index has none.
func (x *nameIndex) in(path string) (named []*Node) {
	if x == nil {
		return nil
	}
	isEdge := func(i int) bool { return i < 0 || i == len(path) || strings.IndexByte("/_.-", path[i]) >= 0 }
	for start := range len(path) {
		if !isEdge(start - 1) {
			continue
		}
		for end := start + 1; end <= min(len(path), start+x.longest); end++ {
			if isEdge(end) {
				named = append(named, x.nodes[path[start:end]]...)
			}
		}
	}
	return named
}
