package service

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file holds the VIPs of Octavia's rows against their listeners, pools and members.
// It requires only what every release of the OVN provider writes, from 0.1.0 to 10.0.0.

// An octaviaRow is a row with what its load balancer asks for.
type octaviaRow struct {
	*neutron
	*expect.Octavia
	lb *ovnnb.LoadBalancer
}

func compareOctavia(a *attachments) {
	n, rows := newNeutron(a), a.Northbound.ByUUID("Load_Balancer")
	for _, lb := range a.Intent.LoadBalancers {
		if lb.OctaviaID == "" || !a.Target.HasBalancer(lb) {
			continue
		}
		if intent := expect.ReadOctavia(rows[lb.UUID]); intent != nil {
			octaviaRow{n, intent, lb}.compare()
		}
	}
}

func (r octaviaRow) compare() {
	if r.Unreadable != "" {
		for _, v := range r.VIPs[r.lb] {
			if v.Local && r.Target.Has(v) {
				r.result.Add(report.Finding{
					Kind: report.Unverified, Subject: v.Subject(nil), Key: r.lb.Name, Remedy: report.SyncOctavia,
					Message: fmt.Sprintf("the row's external_ids:%q is not as Octavia's provider writes it, "+
						"so the row was not compared with its listeners and pools", r.Unreadable),
				})
			}
		}
		return
	}
	if !r.Disabled {
		r.compareAttachments()
	}
	if len(r.on[r.lb]) == 0 {
		return
	}
	addresses, have := r.addresses(), map[netip.AddrPort]bool{}
	for _, v := range r.VIPs[r.lb] {
		have[v.Addr] = true
		if v.Problem != "" { // the config check reports it
			continue
		}
		if f := r.judge(v, addresses); f.Kind != "" {
			f.Remedy = report.SyncOctavia
			r.everywhere(v, f)
		}
		r.warnOfFloatingIPs(v)
	}
	for _, addr := range addresses {
		for _, l := range r.Listeners {
			if vip := netip.AddrPortFrom(addr, l.Port); !have[vip] {
				r.judgeAbsent(vip, l)
			}
		}
	}
	if len(r.Listeners)+len(have) == 0 && r.isNamed() {
		r.report(nil, absentVIP(r.lb, netip.AddrPortFrom(r.VIP, 0), nil), noVIP("the load balancer has no listener"))
	}
}

// addresses returns those that should have VIPs. The port knows its floating IP
// better than the row, which learns of it by an event that the provider can miss.
func (r octaviaRow) addresses() []netip.Addr {
	current := *r.Octavia
	if floating, known := r.floatingIPOf(r.VIPPort); known {
		current.FloatingIP = floating
	}
	return current.Addresses()
}

// judge compares a VIP that the row has. Its finding has no kind if the VIP is right.
func (r octaviaRow) judge(v *expect.VIP, addresses []netip.Addr) report.Finding {
	stale := func(message string) report.Finding {
		return report.Finding{Kind: report.ServiceStale, Message: message, Have: endpoint.Strings(v.Backends)}
	}
	addr := v.Addr.Addr()
	i := slices.IndexFunc(r.Listeners, func(l expect.Listener) bool { return l.Port == v.Addr.Port() })
	switch {
	case !slices.Contains(addresses, addr) && addr == r.FloatingIP:
		return stale("the row still has this floating IP, and the VIP's port does not")
	case !slices.Contains(addresses, addr):
		return stale("the load balancer does not have this address")
	case i < 0:
		return stale("no listener has this port")
	}
	l := r.Listeners[i]
	if what := r.disabled(l); what != "" {
		// Some releases of the provider leave a disabled load balancer so, and no connection fails.
		f := stale(what + ", and the row still serves it")
		f.Severity = report.Warning
		return f
	}
	members := membersFor(l, addr)
	f := differsFromPool(v.Backends, members)
	if f.Kind == "" {
		f = r.judgeMappings(v, members)
	}
	if f.Kind == "" {
		f = servesOffline(v, members)
	}
	return f
}

// disabled says what keeps a listener from serving, if anything is turned off.
func (r octaviaRow) disabled(l expect.Listener) string {
	switch {
	case r.Disabled:
		return "the load balancer is disabled"
	case l.Disabled:
		return "the listener " + l.ID + " is disabled"
	case l.Pool != nil && l.Pool.Disabled:
		return "the pool " + l.Pool.ID + " is disabled"
	}
	return ""
}

// membersFor returns those of an address's family.
func membersFor(l expect.Listener, addr netip.Addr) []expect.Member {
	if l.Pool == nil {
		return nil
	}
	otherFamily := func(m expect.Member) bool { return m.Addr.Addr().Is4() != addr.Is4() }
	return slices.DeleteFunc(slices.Clone(l.Pool.Members), otherFamily)
}

// isRequired leaves out ERROR too: a member that is disabled while it is monitored gets that status.
func isRequired(m expect.Member) bool {
	return m.Status != expect.MemberOffline && m.Status != expect.MemberError
}

// wanted returns the backends that a current release would write.
func wanted(members []expect.Member) (backends []netip.AddrPort) {
	for _, m := range members {
		if m.Status != expect.MemberOffline {
			backends = append(backends, m.Addr)
		}
	}
	return set(backends)
}

func describeMember(m expect.Member) string { return fmt.Sprintf("%s (%s)", m.Addr, m.ID) }

func differsFromPool(backends []netip.AddrPort, members []expect.Member) (f report.Finding) {
	have := set(slices.Clone(backends))
	var listed []netip.AddrPort
	var missing, problems []string
	for _, m := range members {
		listed = append(listed, m.Addr)
		if isRequired(m) && !inSet(have, m.Addr) {
			missing, f.Parts = append(missing, describeMember(m)), append(f.Parts, "lacks "+m.ID)
		}
	}
	if missing != nil {
		problems = append(problems, "it lacks the "+listOf("member", missing))
	}
	if extra := endpoint.Strings(endpoint.Without(have, set(listed))); len(extra) > 0 {
		problems = append(problems, "it has the "+listOf("backend", extra)+", which its pool does not")
		f.Parts = append(f.Parts, extra...)
	}
	if problems != nil {
		f.Kind, f.Message = report.ServiceDiffers, strings.Join(problems, "; ")
		f.Want, f.Have = endpoint.Strings(wanted(members)), endpoint.Strings(have)
	}
	return f
}

func inSet(sorted []netip.AddrPort, addr netip.AddrPort) bool {
	_, found := slices.BinarySearchFunc(sorted, addr, netip.AddrPort.Compare)
	return found
}

// servesOffline gives only a warning: some releases up to 4.0.0 record the status and keep the member.
func servesOffline(v *expect.VIP, members []expect.Member) report.Finding {
	var offline []string
	for _, m := range members {
		if m.Status == expect.MemberOffline && inSet(v.Usable, m.Addr) {
			offline = append(offline, describeMember(m))
		}
	}
	if offline == nil {
		return report.Finding{}
	}
	return report.Finding{
		Kind: report.ServiceDiffers, Severity: report.Warning,
		Message: "it still sends connections to the offline " + listOf("member", offline),
	}
}

// judgeAbsent reports a listener's VIP that the row lacks, or says why it rightly does.
func (r octaviaRow) judgeAbsent(vip netip.AddrPort, l expect.Listener) {
	members := membersFor(l, vip.Addr())
	v := absentVIP(r.lb, vip, wanted(members))
	why := r.disabled(l)
	switch {
	case why != "":
	case slices.ContainsFunc(members, isRequired):
		message := "the listener " + l.ID + " has members, and the row lacks its VIP"
		if !slices.Contains(r.Addresses(), vip.Addr()) {
			message = "the VIP's port has this floating IP, and the row does not"
		}
		r.everywhere(v, report.Finding{
			Kind: report.ServiceMissing, Message: message, Want: endpoint.Strings(v.Backends),
			Remedy: report.SyncOctavia,
		})
		return
	case len(members) > 0:
		r.everywhere(v, noVIP("all members of the pool "+l.Pool.ID+" are offline"))
		return
	case l.Pool == nil:
		why = "the listener " + l.ID + " has no pool"
	case len(l.Pool.Members) > 0:
		why = "the pool " + l.Pool.ID + " has no member of this family"
	default:
		why = "the pool " + l.Pool.ID + " has no members"
	}
	if r.isNamed() { // its owner set it so, which is news only to whoever asks
		r.everywhere(v, noVIP(why))
	}
}

func noVIP(why string) report.Finding {
	return report.Finding{
		Kind: report.NoBackends, Message: why + ", so Octavia gives it no VIP", Cause: why,
		Emptiness: report.Emptiness{NoVIP: true},
	}
}
