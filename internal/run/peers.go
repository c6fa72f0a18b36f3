package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/trace"
)

// mostPeers bounds the other nodes whose evidence is held at once.
const mostPeers = 8

// withPeers judges s again with the other nodes that its packets go on to. Their half is otherwise taken on trust.
func (n *Node) withPeers(ctx context.Context, q Question, s *Sample) (*Sample, error) {
	// All of a pod's Services would lead to every node, which only files give without cost to any.
	if n.Live != nil && !n.Narrows() {
		s.Notes = append(s.Notes, "the packets of "+n.Pod+" were not followed on other nodes, "+
			"where a policy or a fault may stop them; name a Service too, and they are")
		return s, nil
	}
	var tried, notes []string
	for n.fleet != nil {
		i := slices.IndexFunc(s.WantsNodes, func(name string) bool { return !slices.Contains(tried, name) })
		if i < 0 {
			break
		}
		if len(tried) == mostPeers {
			notes = append(notes, fmt.Sprintf("the packets were followed on only %d of the nodes that they go on to; "+
				`"ovnverify trace" follows them on all`, mostPeers))
			break
		}
		name := s.WantsNodes[i]
		tried = append(tried, name)
		peer, err := n.fleet.readPeer(ctx, name)
		if err != nil {
			notes = append(notes, "the packets were not followed on "+name+": "+Reason(err))
			continue
		}
		q.peers = append(slices.Clip(q.peers), peer)
		if s, err = n.judgeFully(ctx, q, s.Evidence); err != nil {
			return s, err
		}
	}
	s.Notes = append(s.Notes, notes...)
	return s, ctx.Err()
}

// readPeer reads at once all that a packet may need there, since one check does not ask a peer for more.
func (f *fleet) readPeer(ctx context.Context, name string) (*analysis.Pass, error) {
	n, err := f.open(ctx, name)
	if err != nil {
		return nil, err
	}
	q := Question{Checks: check.OfEvidence}
	q.Request.Needs = check.Needs(check.Default) | evidence.LogicalFlows | evidence.Policy
	s, err := n.sample(ctx, q)
	if err != nil {
		return nil, err
	}
	if why := trace.NewNode(s.Outcome).Unusable; why != "" {
		return nil, errors.New(why)
	}
	return s.Pass, nil
}
