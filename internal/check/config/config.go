// Package config reports mistakes in the northbound database itself.
package config

import (
	"slices"
	"strconv"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Check needs the northbound database alone, and says more where it knows the local datapaths.
var Check = analysis.Check{
	Name: "config", Needs: evidence.Intent, Uses: evidence.Placement,
	After: []string{vip.Check.Name}, // for what the bridge made of a doubtful row
	Run:   run,
}

type linter struct {
	*analysis.Pass
	result analysis.Result
	// These are what the vip check found.
	taken, raisesEvent, invalid map[expect.Subject]bool
	winners                     map[placedVIP]*expect.VIP
	turnedOff                   func(*ovnnb.LoadBalancer) bool
	// links has each local router's switches, once needed.
	links map[uint64][]link
}

type placedVIP struct {
	datapath *expect.Datapath
	key      ovn.VIPKey
}

func run(pass *analysis.Pass) analysis.Result {
	l := &linter{Pass: pass, taken: map[expect.Subject]bool{}, raisesEvent: map[expect.Subject]bool{}, invalid: map[expect.Subject]bool{}, winners: map[placedVIP]*expect.VIP{}}
	l.turnedOff = service.TurnedOff(pass.Intent)
	for _, f := range pass.Results[vip.Check.Name].Findings {
		switch {
		case f.Kind == report.InvalidVIP:
			l.invalid[f.Anywhere()] = true
		case f.Kind == report.DuplicateVIP:
			l.taken[f.Subject] = true
		case f.Handling == ovn.RaisesEvent:
			l.raisesEvent[f.Anywhere()] = true
		}
	}
	for _, right := range analysis.Own[[]vip.Verified](pass) {
		if right.Won {
			l.winners[placedVIP{right.Datapath, right.VIP.ID}] = right.VIP
		}
	}
	for _, dp := range l.Datapaths {
		l.lintDatapath(dp)
	}
	for _, vips := range l.VIPs {
		for _, v := range vips {
			reported := v.Tolerated && l.invalid[v.Subject(nil)]
			if l.Target.Has(v) && !reported {
				l.lintVIP(v)
			}
		}
	}
	return l.result
}

func (l *linter) warn(kind report.Kind, subject expect.Subject, message string, remedy report.Remedy) {
	l.result.Add(report.Finding{Kind: kind, Severity: report.Warning, Layer: report.Northbound, Subject: subject, Message: message, Remedy: remedy})
}

func (l *linter) lintDatapath(dp *expect.Datapath) {
	for _, v := range dp.Unkeyed {
		l.lintRefused(dp, v, false)
	}
	plainRouter := dp.Router && dp.Intent.Chassis == "" && len(dp.Redirects) == 0
	warned := map[*ovnnb.LoadBalancer]bool{}
	for _, vips := range dp.Served {
		served := 0
		for _, v := range vips {
			if !v.Refused() {
				served++
			}
		}
		for _, v := range vips {
			l.lintRefused(dp, v, served > 0)
		}
		first := slices.IndexFunc(vips, l.Target.Has)
		if first < 0 {
			continue
		}
		v := vips[first]
		if served > 1 && !l.taken[v.Subject(dp)] && !onePerProtocol(vips) {
			var names []string
			for _, other := range vips {
				names = append(names, strconv.Quote(other.LB.Name))
			}
			message := "the VIP is in " + plaintext.List(names, 4) + "; each node uses whichever it meets first"
			if winner := l.winners[placedVIP{dp, v.ID}]; winner != nil {
				message += ", here " + winner.Owner()
			}
			l.warn(report.DuplicateVIP, v.Subject(dp), message, report.RemoveDuplicate.For(v.LB))
		}
		if plainRouter && !warned[v.LB] {
			warned[v.LB] = l.lintPlainRouter(dp, v)
		}
	}
}

// onePerProtocol reports whether claims are one VIP without a port, in a row
// for each protocol, and do the same. Incus writes a forward so.
func onePerProtocol(claims []*expect.VIP) bool {
	first, protocols := claims[0], map[string]bool{}
	for _, v := range claims {
		sameOptions := v.LB.Affinity == first.LB.Affinity && v.LB.SkipSNAT == first.LB.SkipSNAT &&
			v.LB.Reject == first.LB.Reject
		if protocols[v.Protocol()] || !sameOptions || !slices.Equal(v.Usable, first.Usable) {
			return false
		}
		protocols[v.Protocol()] = true
	}
	return true
}

// lintRefused reports an entry that serves nothing. That is only a warning
// if another load balancer serves its VIP.
func (l *linter) lintRefused(dp *expect.Datapath, v *expect.VIP, servedAnyway bool) {
	if !v.Refused() || !l.Target.Has(v) {
		return
	}
	l.result.Record(nil, v, analysis.Failed, "")
	f := report.Finding{Kind: report.InvalidVIP, Layer: report.Northbound, Subject: v.Subject(dp), Message: analysis.Refused(v), Remedy: report.CorrectEntry(v)}
	if servedAnyway {
		f.Severity = report.Warning
	}
	l.result.Add(f)
}

func (l *linter) lintVIP(v *expect.VIP) {
	switch {
	case v.Problem != "" && !v.Local:
		l.warn(report.InvalidVIP, v.Subject(nil), analysis.Refused(v), report.CorrectEntry(v))
	case !v.Attached && l.turnedOff(v.LB):
	case !v.Attached:
		l.warn(report.Unattached, v.Subject(nil), "the load balancer is on no switch and no enabled router, so it serves nothing",
			report.AttachOrDelete.For(v.LB))
	case v.Local && !v.Refused():
		l.lintSuspect(v)
	}
}
