package watch

import (
	"net/netip"
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/stale"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/report"
)

// latencies times each VIP's change from the northbound database to the bridge.
// Both ends are when a monitor reported them, not when they were judged.
type latencies struct {
	underWay map[netip.AddrPort]*propagation
	measured []time.Duration
}

// A propagation begins with the first change that the bridge does not have.
type propagation struct{ asked, installed time.Time }

func (l *latencies) add(changes mirror.Changes) {
	if l.underWay == nil {
		l.underWay = map[netip.AddrPort]*propagation{}
	}
	for addr, at := range changes.Asked {
		if l.underWay[addr] == nil {
			l.underWay[addr] = &propagation{asked: at}
		}
	}
	for addr, p := range l.underWay {
		if at, ok := changes.Installed[addr.Addr()]; ok {
			p.installed = at
		}
	}
}

// judged ends the wait of the VIPs that are right. One that needed no flow for
// that is another node's, or its change was none of the bridge's business.
func (l *latencies) judged(o *check.Outcome) {
	if len(l.underWay) == 0 {
		return
	}
	wrong := map[netip.AddrPort]bool{}
	for _, f := range o.Findings {
		aboutFlows := f.Check == vip.Check.Name || f.Check == stale.Check.Name
		notRight := f.IsError() || f.Kind == report.Unverified
		if aboutFlows && notRight && f.Layer != report.Northbound {
			wrong[endpoint.Parse(f.VIP)] = true
		}
	}
	for addr, p := range l.underWay {
		leftOut := o.Pass.Target.Addresses != nil && !o.Pass.Target.Addresses[addr.Addr()]
		if wrong[addr] || leftOut {
			continue
		}
		// A finding without a VIP may stand for this one.
		if !p.installed.IsZero() && o.Pass.Target.HasAddr(addr) && !wrong[netip.AddrPort{}] {
			l.measured = append(l.measured, max(p.installed.Sub(p.asked), 0))
		}
		delete(l.underWay, addr)
	}
}
