package networks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// A trial is one state of a network: what its packets did, and what ovnverify said.
type trial struct {
	network network
	// fault is the command that damaged it, if any did. before are then the outcomes until it ran.
	fault            string
	before, outcomes []outcome
	// checks and audits have a report for each chassis.
	checks, audits []*diff.Report
}

// care says how hard a trial looks.
type care struct {
	// dials is how often each client dials where there are equal routes. Only chance shows that one of them fails.
	dials int
	// returns is how often a client comes back to a VIP with affinity, for the same reason.
	returns int
	settle  time.Duration
}

var (
	quickly = care{dials: 1, returns: 2, settle: ovnverify.OneSample}
	// carefully tries every ECMP route, and lets a change in flight pass.
	carefully = care{dials: 100, returns: 20, settle: ovnverify.DefaultSettle}
)

// try builds a network and judges it, and then again with its fault.
func (l *lab) try(n network, c care) []trial {
	if !n.hasECMP() {
		c.dials = 1
	}
	l.build(n)
	whole := trial{network: n, outcomes: l.connectAll(c)}
	l.judge(&whole, c)
	if n.fault.kind == "" {
		return []trial{whole}
	}
	fault, ok := l.inject()
	if !ok {
		return []trial{whole}
	}
	damaged := trial{network: n, fault: fault.String(), before: whole.outcomes, outcomes: l.connectAll(c)}
	l.judge(&damaged, c)
	return []trial{whole, damaged}
}

// judge dials and looks once more if the packets contradict an error. They change the bridge
// themselves: a MAC binding may be in flight, and a hairpin's learnt flow can break clients that worked.
func (l *lab) judge(t *trial, c care) {
	l.look(t, c)
	if len(falseErrors([]trial{*t})) > 0 {
		t.outcomes = l.connectAll(c)
		l.look(t, c)
	}
}

func (l *lab) look(t *trial, c care) {
	l.sync()
	t.checks, t.audits = nil, nil
	for _, node := range l.nodes {
		config := ovnverify.Config{NB: node.NB, SB: node.SB, OVS: node.OVS, Settle: c.settle, Timeout: 2 * time.Minute}
		check, err := ovnverify.Check(l.t.Context(), config)
		require.NoError(l.t, err, "%s", t.network)
		audit, err := ovnverify.Audit(l.t.Context(), config)
		require.NoError(l.t, err, "%s", t.network)
		t.checks, t.audits = append(t.checks, check), append(t.audits, audit)
	}
}

func (n network) hasECMP() bool {
	routes := map[string]bool{}
	for _, p := range n.parts {
		if _, route, ok := strings.Cut(p.name, "lr-route-add "); ok {
			withoutNextHop := route[:strings.LastIndex(route, " ")]
			if routes[withoutNextHop] {
				return true
			}
			routes[withoutNextHop] = true
		}
	}
	return false
}

func (t trial) flowsTouched() bool { return t.fault != "" && t.network.fault.inFlows() }

// A falseError is a finding that the packets contradict.
type falseError struct {
	trial   trial
	chassis int
	finding diff.Finding
}

func (e falseError) String() string {
	text := fmt.Sprintf("%s%s\n# %s says: %s\n", e.trial.network, e.trial.fault, chassisNames[e.chassis], e.finding)
	for _, o := range e.trial.outcomes {
		text += fmt.Sprintf("# %s to %s: %s\n", o.client.name, o.balancer.vip, o.fate)
	}
	return text
}

func falseErrors(trials []trial) (all []falseError) {
	for _, t := range trials {
		for chassis := range t.checks {
			for _, f := range t.checks[chassis].Findings {
				claimsFailure := f.Severity == diff.Error || f.Kind == diff.Denied // that of every client
				if claimsFailure && t.contradicts(f, chassis) {
					all = append(all, falseError{t, chassis, f})
				}
			}
			for _, f := range t.audits[chassis].Findings {
				if f.Severity == diff.Error && !t.flowsTouched() {
					all = append(all, falseError{t, chassis, f})
				}
			}
		}
	}
	return all
}

// contradicts reports whether every connection that an error is about works, and there is one.
func (t trial) contradicts(f diff.Finding, chassis int) bool {
	if f.VIP == "" {
		return t.fault == "" && !slices.ContainsFunc(t.outcomes, func(o outcome) bool { return o.fate != works })
	}
	witnesses := 0
	for i, o := range t.outcomes {
		if o.balancer.key() != f.VIP {
			continue
		}
		switch {
		case t.changed(i):
			return false // wherever the client is, it may have come by that datapath
		case !o.entersAt(f.Datapath, chassis):
		case !o.isWhole():
			return false
		default:
			witnesses++
		}
	}
	return witnesses > 0
}

// changed reports whether the fault made a difference to an outcome.
func (t trial) changed(i int) bool {
	if t.fault == "" {
		return false
	}
	was, is := t.before[i], t.outcomes[i]
	return was.fate != is.fate || was.isWhole() != is.isWhole() || was.translated != is.translated
}

// entersAt reports whether a datapath is the first that can balance the client's connections.
func (o outcome) entersAt(datapath string, chassis int) bool {
	if !isRouter(datapath) {
		return o.client.lan == datapath && o.client.chassis == chassis
	}
	if o.client.router != datapath {
		return false
	}
	return o.client.kind == outsider || !slices.Contains(o.balancer.on, o.client.lan)
}
