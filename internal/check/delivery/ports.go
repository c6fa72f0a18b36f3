package delivery

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// mostTrials is how many VIPs a class's trials are taken from.
const mostTrials = 8

// A trial is a connection that each pod of a class makes once, to show that its own port works.
type trial struct {
	target  *target
	backend netip.AddrPort
	// works is set if another pod of the class got through, so that a failure is this pod's own.
	works bool
}

// tryPorts reports the pods that reach no Service, and picks each class's clients from the others.
func (c *checker) tryPorts(f *follow.Follower, targets []target, result *analysis.Result) {
	byClass := map[*class][]*target{}
	for i := range targets {
		for _, k := range targets[i].classes {
			byClass[k] = append(byClass[k], &targets[i])
		}
	}
	for _, k := range slices.Concat(c.classes, c.idle) {
		var trials []trial
		for _, t := range spread(byClass[k], mostTrials) {
			for _, backend := range spread(t.backends, 2) {
				trials = append(trials, trial{target: t, backend: backend})
			}
		}
		if len(targets) > 0 {
			c.tryClass(f, k, c.workingFirst(f, k, trials), byClass[k], result)
		} else if k.role != named {
			k.clients = spread(k.hosts, mostClients)
		}
	}
	if len(targets) > 0 {
		c.tryVirtualPorts(f, result)
	}
}

// spread returns at most n of a list, as far apart as they can be.
func spread[T any](list []T, n int) []T {
	if len(list) <= n {
		return list
	}
	some := make([]T, n)
	for i := range some {
		some[i] = list[i*(len(list)-1)/(n-1)]
	}
	return some
}

func (c *checker) isBackendOf(tr trial, h *follow.Host) bool {
	return slices.Contains(c.Owners[tr.backend.Addr()], h.Port)
}

// workingFirst puts first two trials that work and have different backends, since a backend is no client for itself.
func (c *checker) workingFirst(f *follow.Follower, k *class, trials []trial) []trial {
	var working []trial
	for _, tr := range trials {
		isKnown := len(working) > 0 && working[0].backend.Addr() == tr.backend.Addr()
		if isKnown || len(working) == 2 {
			continue
		}
		tr.works = slices.ContainsFunc(spread(k.hosts, mostClients), func(h *follow.Host) bool {
			if c.isBackendOf(tr, h) {
				return false
			}
			status := f.Follow(tr.target.connection(h, tr.backend)).Status
			return status == follow.Delivered || status == follow.Denied
		})
		if tr.works {
			working = append(working, tr)
		}
	}
	return append(working, trials...)
}

func (c *checker) tryClass(f *follow.Follower, k *class, trials []trial, targets []*target, result *analysis.Result) {
	var usable, withoutFlows []*follow.Host
	diverted := map[string]*diversion{}
	for _, h := range k.hosts {
		// A watch that judges a few VIPs again needs only their clients.
		if c.pass.Target.Addresses != nil && len(usable) > mostClients {
			break
		}
		var tr trial
		var o follow.Outcome
		if i := slices.IndexFunc(trials, func(tr trial) bool { return !c.isBackendOf(tr, h) }); i >= 0 {
			tr = trials[i]
			o = f.FollowEachTie(tr.target.connection(h, tr.backend))
		}
		if !tr.works && o.Port != h.Port {
			o = f.TryPort(h) // since its connection shows nothing of its own port
		}
		isOwn := o.Port != nil && o.Port == h.Port
		switch {
		case tr.works && o.Foreign, tr.works && o.Status == follow.Inconclusive:
			flow := report.FlowText(o.Flow)
			if diverted[flow] == nil {
				diverted[flow] = &diversion{Outcome: o}
			}
			diverted[flow].ports = append(diverted[flow].ports, h.Port.Name)
		case !o.Fails(), o.Status == follow.Inconclusive, !isOwn && !tr.works:
			usable = append(usable, h)
			continue
		case !isOwn && c.reachesAny(f, h, targets):
			c.addFault(tr, k, &outcome{Outcome: o, client: h, onlySome: true})
			continue
		case o.Layer == report.Northbound && c.reachesAny(f, h, targets):
			o.Status = min(o.Status, follow.Lost)
			c.reportCutOff(k, h, &o, "only some Services", result)
		default:
			c.reportCutOff(k, h, &o, c.servicesLost(f, h), result)
		}
		if o.Layer == report.OpenFlow || o.Status == follow.Inconclusive {
			withoutFlows = append(withoutFlows, h)
		}
	}
	for _, flow := range slices.Sorted(maps.Keys(diverted)) {
		c.reportDiverted(k, diverted[flow], result)
	}
	k.usable = usable
	switch {
	case k.role == named:
	case len(usable) > 0:
		k.clients = spread(usable, mostClients+1) // one is spare, for the VIPs whose backend it is
	default:
		k.clients = spread(withoutFlows, mostClients+1) // the bridge then fails every VIP for all its clients
	}
}

// reachesAny reports whether a client that has failed its trial gets through to another backend than itself.
func (c *checker) reachesAny(f *follow.Follower, h *follow.Host, targets []*target) bool {
	const mostBackends = 4
	for _, t := range spread(targets, mostTrials) {
		for _, backend := range spread(t.backends, mostBackends) {
			isItself := slices.Contains(c.Owners[backend.Addr()], h.Port)
			if !isItself && f.Follow(t.connection(h, backend)).Status == follow.Delivered {
				return true
			}
		}
	}
	return false
}

// addFault makes a failed trial a fault of its VIP. With a client named, the others are not the question.
func (c *checker) addFault(tr trial, k *class, o *outcome) {
	t := tr.target
	f := c.newFault(task{target: t, class: k, outcome: o, backend: slices.Index(t.backends, tr.backend)})
	if f.alarm != none && len(c.named) == 0 {
		t.faults = append(t.faults, f)
	}
}

const noService = "no Service"

// servicesLost says which Services a client that is cut off does not reach: its other family may still work.
func (c *checker) servicesLost(f *follow.Follower, h *follow.Host) string {
	other := cmp.Or(c.HostOn(h.Port, h.Addr.Is4()), c.GuessHostOn(h.Port, h.Addr.Is4()))
	switch {
	case other == nil, f.TryPort(other).Status >= follow.Doubtful, f.MissesGateway(other):
		return noService
	case h.Addr.Is4():
		return "no IPv4 Service"
	}
	return "no IPv6 Service"
}

func cutOff(on expect.Subject, port, reached string, o *follow.Outcome) report.Finding {
	f := o.Finding()
	f.Kind, f.Severity = report.ClientCutOff, report.Error
	f.Subject, f.Key = on, port
	f.Message = port + " reaches " + reached + ": " + f.Message
	return f
}

func (c *checker) reportCutOff(k *class, h *follow.Host, o *follow.Outcome, reached string, result *analysis.Result) {
	f := cutOff(c.Local[k.datapath].Subject(), h.Port.Name, reached, o)
	// Routes and rules may treat one address apart on purpose, and may do so for some VIPs only.
	holdsForAll := o.Layer == report.OpenFlow || o.Unexplained || o.Port == h.Port
	// A client that is switched off, such as a paused VM, is a fault only to someone who asks about it.
	isOff := h.Port.Disabled || k.role != named && c.Interfaces[h.Port.Carrier().OFPort()].LinkDown
	if o.Status != follow.Broken || isOff || !holdsForAll {
		f.Severity, f.Transient = report.Warning, true
	}
	result.Wants.All = result.Wants.All || o.Unexplained
	// With a client named, the others are not the question.
	if len(c.named) == 0 || k.role == named {
		addOnce(result, f)
	}
}

// A diversion is a flow that takes the packets of only some pods, which the few clients of each VIP would miss.
type diversion struct {
	follow.Outcome
	ports []string
}

func (c *checker) reportDiverted(k *class, d *diversion, result *analysis.Result) {
	flow := report.FlowText(d.Flow)
	f := report.Finding{
		Kind: report.ForeignFlow, Severity: report.Error, Layer: report.OpenFlow, Remedy: report.FindFlowWriter,
		Subject: c.Local[k.datapath].Subject(), Key: flow, Flow: flow, Cause: d.String(),
		Message: "for connections from " + plaintext.List(distinct(d.ports), mostNamed) + ", " + d.String(),
	}
	if !d.Foreign {
		f = inDoubt(f, &d.Outcome)
	}
	addOnce(result, f)
}

// addOnce leaves out what the other address family has found too.
func addOnce(result *analysis.Result, f report.Finding) {
	isSame := func(other report.Finding) bool { return other.Key == f.Key && other.Subject == f.Subject }
	if !slices.ContainsFunc(result.Findings, isSame) {
		result.Add(f)
	}
}
