package report

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
)

// Judged says what a report looked at, and so where the lack of a finding means something.
type Judged struct {
	// Service, Balancer and VIP are the question. Narrowed is set for any that is less than the whole node.
	Service, Balancer string
	VIP               netip.AddrPort
	Narrowed          bool
	// Checks are the names of those that had their evidence and judged by it.
	Checks []string
	// Gaps are what those checks could not judge.
	Gaps []Gap
}

// A Gap is a VIP on a datapath that a check did not judge. Without a VIP, it is all of the datapath's.
type Gap struct{ Check, Datapath, VIP, Why string }

// Ran reports whether a check judged anything.
func (j *Judged) Ran(check string) bool { return slices.Contains(j.Checks, check) }

// asked reports whether f lies within the question.
func (j *Judged) asked(f *Finding) bool {
	if vip := endpoint.Parse(f.VIP); j.VIP.IsValid() && vip != j.VIP && netip.AddrPortFrom(vip.Addr(), 0) != j.VIP {
		return false
	}
	return slices.Contains([]string{"", f.Service, f.OctaviaID}, j.Service) &&
		slices.Contains([]string{"", f.LoadBalancer, f.LoadBalancerUUID}, j.Balancer)
}

// WouldShow returns a test of whether r would have an earlier finding, if that
// were still true: it was asked about, its check ran, and nothing left its
// place unjudged. Only then has a finding that r lacks cleared.
func (r *Report) WouldShow() func(*Finding) bool {
	// An empty field stands for all. someDatapath is for the findings of a
	// cluster's report, which do not say on which datapath they were.
	type place struct{ check, vip, datapath string }
	const someDatapath = "\x00"
	unjudged := map[place]bool{}
	leaveOut := func(check, vip, datapath string) {
		unjudged[place{check, vip, datapath}] = true
		unjudged[place{check, vip, someDatapath}] = true
	}
	for _, gap := range r.Judged.Gaps {
		leaveOut(gap.Check, gap.VIP, gap.Datapath)
	}
	for _, f := range slices.Concat(r.Findings, r.Known) {
		if f.Kind.Row().Doubt {
			leaveOut("", f.VIP, f.Datapath)
		}
	}
	return func(f *Finding) bool {
		datapaths := []string{"", f.Datapath}
		// A gateway bridge that was not read leaves its gap on a router, and a pod's way on a switch crosses it too.
		if f.Datapath == "" || f.Layer == Gateway {
			datapaths[1] = someDatapath
		}
		for _, check := range []string{"", f.FoundBy()} {
			for _, datapath := range datapaths {
				if unjudged[place{check, "", datapath}] || unjudged[place{check, f.VIP, datapath}] {
					return false
				}
			}
		}
		return r.Judged.Ran(f.FoundBy()) && r.Judged.asked(f)
	}
}

// FoundBy names the check that would find f again. A foreign flow that was met on a packet's way has no Stage.
func (f *Finding) FoundBy() string {
	if f.Layer == Gateway {
		return GatewayCheck
	}
	if f.Kind == ForeignFlow && f.Stage == "" {
		return VIPUnreachable.Row().FoundBy
	}
	// A finding that was read back from a report has no Check.
	ofOctavia := f.Kind.Row().WrongRow && f.OctaviaID != ""
	if ofOctavia || f.Check == PlatformCheck {
		return PlatformCheck
	}
	return f.Kind.Row().FoundBy
}
