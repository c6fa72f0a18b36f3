package networks

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// trace asks about every client and VIP. It is ovnverify.Trace, but for reading the nodes only once.
func (v *verdict) trace(ctx context.Context) error {
	tracer, err := run.OpenTracer(ctx, run.Config{From: []string{v.folder}})
	if err != nil {
		return err
	}
	for _, o := range v.Outcomes {
		q := run.TraceQuery{Client: o.Client.Name, Target: o.VIP.Target.String(), Protocol: o.VIP.Protocol}
		if o.Client.Kind == outsider {
			q.Client, q.Node = o.Client.Address.String(), o.Client.Node
		}
		trace, err := tracer.Trace(ctx, q)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && v.hasNoAddress(o.Client):
			v.nameless += len(o.Ways)
			continue
		case err != nil:
			trace = &report.Trace{Ways: []report.Way{{Outcome: refused, Reason: err.Error()}}}
		}
		v.compare(o, trace.Ways)
	}
	return nil
}

// hasNoAddress reports whether OVN was never told a client's address, or has lost its port.
// A trace cannot start there.
func (t *trial) hasNoAddress(c client) bool {
	listed := regexp.MustCompile(`lsp-set-addresses ` + c.Name + ` '.* `)
	if c.Kind == outsider {
		return false
	}
	if parent := t.machineOf(c); parent != c.Name {
		listed = regexp.MustCompile(`lsp-set-addresses ` + parent + ` '?0a:`) // it sends with that MAC
	}
	deleted := strings.Contains(t.Fault, "lsp-del "+c.Name+" ")
	return deleted || !listed.MatchString(t.commands)
}

// These stand in for a way's outcome where there is no such way.
const (
	refused report.WayOutcome = "refused"
	absent  report.WayOutcome = "absent"
)

func (v *verdict) compare(o *outcome, ways []report.Way) {
	differ := func(packets string, w report.Way) {
		class := fmt.Sprintf("%s, but traced as %s: %.90s", packets, w.Outcome, names.ReplaceAllString(w.Reason, "#"))
		v.disagree(mistraced, class, "%s; traced to %q: %s", o, w.Backend, w.Reason)
	}
	for _, backend := range o.backends() {
		is := o.Ways[backend].worst()
		// Whether a host outside has an address that no load balancer took cannot be seen from within.
		if unseen := backend == noBackend && o.LeftOVN && !o.offered(); unseen || is == cutShort {
			continue
		}
		w := o.tracedWay(backend, ways)
		if is == works && w.Outcome == report.WayBroken && v.triesOneRoute(o) {
			v.unexplored++
			continue
		}
		if v.traced++; !slices.Contains(v.rightOutcomes(o, backend), w.Outcome) {
			differ(o.describe(backend), w)
		}
	}
	for _, w := range ways {
		balanced := o.Ways[noBackend] == nil && o.fate() != cutShort
		// A hash of fields that the packets lack gives a client just one of the backends.
		isUnknown := o.Ways[backendOf(w)] == nil && !slices.Contains(o.VIP.Backends, backendOf(w))
		if balanced && w.Outcome == report.WayDelivered && isUnknown {
			v.traced++
			differ("never chosen", w)
		}
	}
}

// triesOneRoute reports whether a client's connections all took the same of several equal routes.
// Newer releases choose by a symmetric hash, in which the dummy datapath leaves out the ports of UDP.
func (t *trial) triesOneRoute(o *outcome) bool {
	symmetricHash := []byte("dp_hash" + strings.Repeat("\x00", 12) + "\x01")
	return o.VIP.Protocol == "udp" && slices.ContainsFunc(t.Nodes, func(node string) bool {
		groups, _ := os.ReadFile(filepath.Join(t.folder, node, "groups.bin")) // ovnverify has just read it
		return bytes.Contains(groups, symmetricHash)
	})
}

// names matches what differs between networks in a reason: any word with a digit.
var names = regexp.MustCompile(`\S*\d\S*`)

func backendOf(w report.Way) string {
	if addr, err := netip.ParseAddr(w.Backend); err == nil { // of a VIP without a port
		return netip.AddrPortFrom(addr, backendPort).String()
	}
	return w.Backend
}

// tracedWay returns the way that speaks for a backend's connections.
func (o *outcome) tracedWay(backend string, ways []report.Way) report.Way {
	for _, speaks := range []func(report.Way) bool{
		func(w report.Way) bool { return backendOf(w) == backend },
		// Where no connection is balanced, no way may be delivered.
		// Where only some are not, one that fails tells of them.
		func(w report.Way) bool {
			return backend == noBackend && (w.Outcome == report.WayDelivered) == (len(o.Ways) == 1)
		},
		func(w report.Way) bool { return backend == noBackend || !slices.Contains(o.VIP.Backends, backendOf(w)) },
	} {
		if i := slices.IndexFunc(ways, speaks); i >= 0 {
			return ways[i]
		}
	}
	return report.Way{Outcome: absent}
}

// rightOutcomes has both broken and denied where either may be the first thing that a packet meets.
func (t *trial) rightOutcomes(o *outcome, backend string) []report.WayOutcome {
	if o.Ways[backend].worst() == works {
		return []report.WayOutcome{report.WayDelivered}
	}
	var right []report.WayOutcome
	if t.Denies && !o.brokenByFault(backend) {
		right = append(right, report.WayDenied)
	}
	if !o.denied(backend) || t.Fault != "" {
		right = append(right, report.WayBroken)
	}
	// A health check leaves out a backend whose port is disabled or gone, without calling it offline.
	lostItsPort := t.FaultKind == changedRow && strings.Contains(t.commands, `Health_Check 'vip="`+o.VIP.Key)
	if len(o.VIP.Backends) == 0 || lostItsPort && backend == noBackend {
		right = append(right, report.WayNoBackends)
	}
	return right
}

func (o *outcome) describe(backend string) string {
	is := o.Ways[backend].worst()
	switch {
	case o.denied(backend):
		return "denied"
	case backend == noBackend:
		return "not balanced"
	case is.failed() && o.Ways[backend][works] > 0:
		return string(is) + " on some routes"
	}
	return string(is)
}
