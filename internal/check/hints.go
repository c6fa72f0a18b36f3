package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// largeGroup is well below the 819 IPv4 backends, or fewer for IPv6, that make a group exceed 64 KiB.
const largeGroup = 300

func (o *Outcome) hints() report.Hints {
	e := o.Pass.Evidence
	h := report.Hints{WithoutFlows: e.Bridge == nil, Asides: e.Asides, Client: someClient(e), Names: e.Names()}
	for _, vips := range o.Pass.VIPs {
		h.LargeGroup = h.LargeGroup || slices.ContainsFunc(vips, isLarge)
	}
	var first *expect.VIP
	for v := range o.VIPs {
		if len(v.Usable) == 0 || v.Addr.Port() == 0 {
			continue
		}
		if first == nil || cmp.Or(v.Addr.Compare(first.Addr), cmp.Compare(v.Protocol(), first.Protocol())) < 0 {
			first = v
		}
	}
	if first != nil {
		h.Target = cmp.Or(first.LB.Service, first.Addr.String())
	}
	return h
}

func isServed(v *expect.VIP) bool { return len(v.Listed) > 0 }
func isLarge(v *expect.VIP) bool  { return len(v.Backends) >= largeGroup }

// someClient prefers a pod to any other port that is plugged in.
func someClient(e *evidence.Evidence) string {
	var pod, port string
	for _, i := range e.Interfaces {
		port = min(cmp.Or(port, i.LogicalPort), i.LogicalPort)
		if key := evidence.PodOf(i.LogicalPort); key != "" && !strings.HasPrefix(i.LogicalPort, "k8s-") {
			pod = min(cmp.Or(pod, key), key)
		}
	}
	if pod != "" && evidence.IsKubernetes(e.Platform()) {
		return pod
	}
	return port
}

// markPartlyEmpty tells a Service that has no backends at all from one that has none for some VIP.
func (o *Outcome) markPartlyEmpty() {
	var served map[string]bool
	for i := range o.Findings {
		f := &o.Findings[i]
		if f.Kind != report.NoBackends {
			continue
		}
		if served == nil {
			served = map[string]bool{}
			for _, vips := range o.Pass.VIPs {
				if i := slices.IndexFunc(vips, isServed); i >= 0 {
					served[report.OwnerOf(vips[i].Subject(nil))] = true
				}
			}
		}
		f.Emptiness.Partly = served[report.OwnerOf(f.Subject)]
	}
}

// flowUse says since when the flows of the bridge's errors are there, and how many packets they have taken.
func (o *Outcome) flowUse(findings []report.Finding) []report.FlowUse {
	const most = 100
	// Printing each flow of the bridge to compare it would take long, so only those are that start alike.
	type start struct {
		cookie uint64
		table  uint8
	}
	wanted, starts := map[string]bool{}, map[start]bool{}
	for _, f := range findings {
		if f.IsError() && f.Layer == report.OpenFlow && f.Kind.Row().BlamesFlow && len(wanted) < most {
			var s start
			_, _ = fmt.Sscanf(f.Flow, "cookie=%v, table=%d", &s.cookie, &s.table) // it fails only without a flow
			wanted[f.Flow], starts[s] = true, true
		}
	}
	if len(wanted) == 0 || o.Pass.Bridge == nil {
		return nil
	}
	var uses []report.FlowUse
	for f := range o.Pass.Bridge.Flows() {
		if f.Counted && starts[start{f.Cookie, f.Table}] && wanted[f.String()] {
			uses = append(uses, report.FlowUse{Flow: f.String(), AgeSeconds: f.Age, Packets: f.Packets})
		}
	}
	slices.SortFunc(uses, func(a, b report.FlowUse) int { return cmp.Compare(a.Flow, b.Flow) })
	return uses
}
