package run

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
	"github.com/ovnverify/ovnverify/internal/trace"
)

// A TraceQuery names a client and a target, as a user does.
type TraceQuery struct {
	Client, Target, Protocol string
	// Node, if set, takes the place of the config's.
	Node string
	// Backend, if valid, is the only one to follow.
	Backend netip.AddrPort
	// SeesPastACLs looks for a fault behind a denial too, as a check does.
	SeesPastACLs bool
}

// Trace is ovnverify.Trace.
func Trace(ctx context.Context, config Config, q TraceQuery) (*report.Trace, error) {
	config.Named = q.Target // so that only its namespace is listed
	t, err := OpenTracer(ctx, config)
	if err != nil {
		return nil, err
	}
	return t.Trace(ctx, q)
}

// A Tracer answers queries, one at a time. It reads each saved node only once.
type Tracer struct {
	fleet *fleet
	// local is the node that the config leads to by itself, if it does.
	local     *Node
	localName string
	// read has the evidence of this sample's nodes.
	read map[*Node]*evidence.Evidence
}

// OpenTracer finds a config's sources.
func OpenTracer(ctx context.Context, config Config) (*Tracer, error) {
	if config.Pod != "" || cmp.Or(config.Service, config.VIP) != "" {
		return nil, errs.Newf(errs.ErrMistake,
			"a trace names its client and its target itself: leave out the pod, the Service and the VIP")
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Audit, config.All = false, false
	t := &Tracer{fleet: &fleet{Config: config}, read: map[*Node]*evidence.Evidence{}}
	var err error
	if len(config.From) > 0 {
		t.fleet.bundle, err = saved.Open(ctx, config.From)
	}
	return t, err
}

// Trace samples the nodes on the way until each fault has cleared or lasted.
// If that is cut short with a fault in hand, the last sample's answer comes beside the error.
func (t *Tracer) Trace(ctx context.Context, q TraceQuery) (*report.Trace, error) {
	if err := q.validate(); err != nil {
		return nil, err
	}
	clock := settle.Once{Settle: t.fleet.Settle, GatewaySettle: t.fleet.GatewaySettle}
	sayGatewayWait := sync.OnceFunc(t.fleet.SayGatewayWait)
	var last *report.Trace
	for start := time.Now(); ; {
		began := time.Now()
		s, err := t.sample(ctx, q)
		if t.fleet.bundle == nil {
			clear(t.read)
		}
		switch {
		case err != nil:
			return traceCutShort(last, cmp.Or(ctx.Err(), err))
		case t.fleet.bundle != nil:
			return s.conclude(nil), ctx.Err()
		}
		settling := clock.Add(began, s.mismatches())
		if last = s.conclude(&settling); len(settling.Unsettled) == 0 {
			return last, ctx.Err()
		}
		if clock.WaitsForGateway() {
			sayGatewayWait()
		}
		if t.fleet.Settling != nil {
			t.fleet.Settling(len(settling.Unsettled), time.Since(start))
		}
		if err := Sleep(ctx, clock.Pause(time.Since(began))); err != nil {
			return traceCutShort(last, err)
		}
	}
}

// traceCutShort returns what is known when no further sample can be had. What no longer exists is no longer wrong.
func traceCutShort(last *report.Trace, cause error) (*report.Trace, error) {
	if last == nil || errors.Is(cause, errs.ErrNoMatch) {
		return nil, cause
	}
	last.Notes = slices.Insert(last.Notes, 0, "settling was cut short: "+Reason(cause))
	return last, cause
}

func (q TraceQuery) validate() error {
	switch {
	case q.Client == "" || q.Target == "":
		return errs.Newf(errs.ErrMistake, "name a client and a target, as in: trace shop/web-1 shop/db")
	case !slices.Contains([]string{"", "tcp", "udp", "sctp"}, strings.ToLower(q.Protocol)):
		return errs.Newf(errs.ErrMistake, "bad protocol %q: write tcp, udp or sctp", q.Protocol)
	}
	return nil
}

func (q TraceQuery) query() trace.Query {
	return trace.Query{
		Client: q.Client, Target: q.Target, Protocol: strings.ToLower(q.Protocol),
		Backend: q.Backend, SeesPastACLs: q.SeesPastACLs,
	}
}

// evidenceOf reads a node once in each sample.
func (t *Tracer) evidenceOf(ctx context.Context, n *Node) (e *evidence.Evidence, err error) {
	if e = t.read[n]; e == nil {
		if e, err = n.Read(ctx, n.traceQuestion(nil).Request); err == nil {
			e = n.withPortNames(ctx, e)
			t.read[n] = e
		}
	}
	return e, err
}

func (n *Node) traceQuestion(plan *trace.Plan) Question {
	q := Question{Checks: check.BesideTrace}
	if plan != nil {
		q.Target = plan.Target()
	}
	q.Request = evidence.Request{
		Needs: check.Needs(q.Checks) | evidence.Wiring, Withhold: true, AllConnections: n.Conntrack,
	}
	if n.Saved != nil {
		q.Request.Needs |= evidence.Policy // that costs no server anything, and spares reading the files again
	}
	if n.Kubernetes.Skip {
		q.Request.Needs &^= evidence.Kubernetes
	}
	return q
}

// A stop is a node on the way, in one sample.
type stop struct {
	node   *Node
	sample *Sample
	judged *trace.Node
	// hasFlows and hasPolicy are set once those were asked for.
	hasFlows, hasPolicy bool
}

func (s *stop) judge(ctx context.Context, plan *trace.Plan, e *evidence.Evidence) (err error) {
	if s.sample, err = s.node.Judge(ctx, s.node.traceQuestion(plan), e); err == nil {
		s.judged = trace.NewNode(s.sample.Outcome)
	}
	return err
}

// sample follows all ways. It holds a few far nodes at a time, since a Service's backends may be on hundreds.
func (t *Tracer) sample(ctx context.Context, q TraceQuery) (*traceSample, error) {
	s := &traceSample{TraceQuery: q, unread: map[string]error{}}
	first, err := t.start(ctx, s)
	if err != nil {
		return nil, err
	}
	var pending []trace.Way
	for {
		stops := []*stop{first}
		ways, err := t.follow(ctx, s, &stops, pending)
		if err != nil {
			return nil, err
		}
		s.keep(ctx, stops, ways)
		isPending := func(w trace.Way) bool { return s.mayRead(w.WantsNode) && w.Backend != "" }
		pending = slices.DeleteFunc(slices.Clone(ways), func(w trace.Way) bool { return !isPending(w) })
		if len(pending) > 0 && len(pending) == len(ways) {
			pending = pending[1:] // it alone needs more nodes than are held at once
			s.ways = append(s.ways, ways[0])
		}
		s.ways = append(s.ways, slices.DeleteFunc(ways, isPending)...)
		if len(pending) == 0 {
			return s, nil
		}
		for _, far := range stops[1:] {
			delete(t.read, far.node)
		}
	}
}

// follow reads what the ways ask for, until they ask for no more.
func (t *Tracer) follow(ctx context.Context, s *traceSample, stops *[]*stop, only []trace.Way) ([]trace.Way, error) {
	for {
		judged := make([]*trace.Node, len(*stops))
		for i, at := range *stops {
			judged[i] = at.judged
		}
		ways := trace.Follow(s.plan, judged, only)
		added := t.addStops(ctx, s, stops, ways)
		if !added {
			var err error
			if added, err = t.readMore(ctx, s.plan, *stops, ways); err != nil {
				return nil, err
			}
		}
		if !added || ctx.Err() != nil {
			return ways, ctx.Err()
		}
	}
}

// addStops reads the nodes that ways go on to, and reports whether it tried any.
func (t *Tracer) addStops(ctx context.Context, s *traceSample, stops *[]*stop, ways []trace.Way) bool {
	var names []string
	for _, w := range ways {
		if s.mayRead(w.WantsNode) && !slices.Contains(names, w.WantsNode) && len(*stops)+len(names) <= mostPeers {
			names = append(names, w.WantsNode)
		}
	}
	added, failures := make([]stop, len(names)), make([]error, len(names))
	var readers errgroup.Group
	for i, name := range names {
		readers.Go(func() error {
			failures[i] = t.readStop(ctx, s.plan, name, &added[i])
			return nil
		})
	}
	_ = readers.Wait() // each failure is kept
	for i, name := range names {
		isRead := func(at *stop) bool { return at.judged.Name() == added[i].judged.Name() }
		switch {
		case failures[i] != nil:
			s.unread[name] = failures[i]
		case slices.ContainsFunc(*stops, isRead):
			s.unread[name] = errors.New("that name leads to " + added[i].judged.Name())
		default:
			*stops, t.read[added[i].node] = append(*stops, &added[i]), added[i].sample.Evidence
		}
	}
	return len(names) > 0
}

func (t *Tracer) readStop(ctx context.Context, plan *trace.Plan, name string, at *stop) (err error) {
	if at.node, err = t.Node(ctx, name); err != nil {
		return err
	}
	e := t.read[at.node]
	if e == nil {
		if e, err = at.node.Read(ctx, at.node.traceQuestion(plan).Request); err != nil {
			return err
		}
	}
	return at.judge(ctx, plan, e)
}

// readMore adds the logical flows and the policies that ways ask for, and reports whether it added any.
func (t *Tracer) readMore(
	ctx context.Context, plan *trace.Plan, stops []*stop, ways []trace.Way,
) (added bool, err error) {
	wantsFlows := slices.ContainsFunc(ways, func(w trace.Way) bool { return w.WantsFlows })
	for _, at := range stops {
		e := at.sample.Evidence
		var policy evidence.PolicyRequest
		for _, w := range ways {
			if w.Node == at.judged.Name() {
				policy.Add(w.WantsPolicy)
			}
		}
		if wantsFlows && !at.hasFlows && e.DeliveryFlows == nil && at.judged.Unusable == "" {
			at.hasFlows = true
			if e, err = at.node.source().WithLogicalFlows(ctx, e, evidence.FlowRequest{All: true}); err != nil {
				return false, err
			}
		}
		if !policy.Empty() && !at.hasPolicy {
			at.hasPolicy = true
			if e, err = at.node.WithPolicy(ctx, e, policy); err != nil {
				return false, err
			}
		}
		if e != at.sample.Evidence {
			if err = at.judge(ctx, plan, e); err != nil {
				return false, err
			}
			added, t.read[at.node] = true, at.sample.Evidence
		}
	}
	return added, nil
}

// Node returns one that the last trace has read, by the name that its report gives it.
func (t *Tracer) Node(ctx context.Context, name string) (*Node, error) {
	if t.local != nil && t.localName == name {
		return t.local, nil
	}
	return t.fleet.open(ctx, name)
}
