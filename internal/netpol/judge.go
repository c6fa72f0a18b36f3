package netpol

import (
	"cmp"
	"net/netip"
	"slices"
)

// A Connection is what the policies of one pod have to judge.
type Connection struct {
	Direction Direction
	Pod       *Pod
	// Peer is the pod at the other end. It is nil if none is known to have PeerAddr.
	Peer     *Pod
	PeerAddr netip.Addr
	// Protocol is as the API spells it, and Port is the destination's.
	Protocol string
	Port     uint16
}

// A Verdict is what the policies say of a connection. It is allowed if one
// allows it, or if none isolates the pod.
type Verdict struct {
	// Isolating select the pod for that direction. Allowing are some of them.
	Isolating, Allowing []*Policy
	// Partial is set if a policy, or a namespace's labels, may be missing.
	Partial bool
	// NeedsPeer is set if a rule would allow it for some pods, and the peer is no known pod.
	NeedsPeer bool
}

// Judge applies Kubernetes' rules.
func (c *Cluster) Judge(conn Connection) Verdict {
	policies, all := c.PoliciesIn(conn.Pod.Namespace)
	v := Verdict{Partial: !all}
	for i := range policies {
		p := &policies[i]
		if p.Opaque {
			v.Partial = true
			continue
		}
		if !p.Governs(conn.Direction) || !p.Spec.PodSelector.matches(conn.Pod.Labels) {
			continue
		}
		v.Isolating = append(v.Isolating, p)
		if slices.ContainsFunc(p.rules(conn.Direction), func(r Rule) bool { return c.allows(r, conn, &v) }) {
			v.Allowing = append(v.Allowing, p)
		}
	}
	return v
}

func (c *Cluster) allows(r Rule, conn Connection, v *Verdict) bool {
	peers, server := r.From, conn.Pod
	if conn.Direction == Egress {
		peers, server = r.To, conn.Peer
	}
	isPort := func(p Port) bool {
		if p.Port.Name != "" && server == nil {
			v.NeedsPeer = true
			return false
		}
		return p.admits(conn, server)
	}
	if len(r.Ports) > 0 && !slices.ContainsFunc(r.Ports, isPort) {
		return false
	}
	return len(peers) == 0 || slices.ContainsFunc(peers, func(p Peer) bool { return c.isPeer(p, conn, v) })
}

func (p Port) admits(conn Connection, server *Pod) bool {
	const defaultProtocol = "TCP"
	switch {
	case cmp.Or(p.Protocol, defaultProtocol) != conn.Protocol:
		return false
	case p.Port.Name != "":
		return slices.ContainsFunc(server.Ports, func(own ContainerPort) bool {
			sameProtocol := cmp.Or(own.Protocol, defaultProtocol) == conn.Protocol
			return own.Name == p.Port.Name && own.Number == conn.Port && sameProtocol
		})
	case p.Port.Number == 0:
		return true
	}
	return p.Port.Number <= conn.Port && conn.Port <= max(p.Port.Number, p.EndPort)
}

func (c *Cluster) isPeer(p Peer, conn Connection, v *Verdict) bool {
	switch {
	case p.IPBlock != nil:
		has := func(block netip.Prefix) bool { return block.Contains(conn.PeerAddr) }
		return has(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, has)
	case p.PodSelector == nil && p.NamespaceSelector == nil:
		return false
	case conn.Peer == nil:
		v.NeedsPeer = true
		return false
	case !p.PodSelector.matches(conn.Peer.Labels):
		return false
	case p.NamespaceSelector == nil:
		return conn.Peer.Namespace == conn.Pod.Namespace
	case len(p.NamespaceSelector.requirements()) == 0:
		return true
	}
	i, known := search(c.Namespaces, "", conn.Peer.Namespace)
	v.Partial = v.Partial || !known
	return known && p.NamespaceSelector.matches(c.Namespaces[i].Labels)
}
