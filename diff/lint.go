package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// lint reports mistakes in the northbound database itself.
func (c *comparison) lint() {
	invalidHere := map[Subject]bool{}
	c.taken, c.raisesEvent = map[Subject]bool{}, map[Subject]bool{}
	for _, f := range c.report.Findings {
		switch {
		case f.Kind == InvalidVIP:
			invalidHere[f.vip()] = true
		case f.Kind == DuplicateVIP:
			c.taken[f.Subject] = true
		case f.Handling == RaisesEvent:
			c.raisesEvent[f.vip()] = true
		}
	}
	for _, s := range c.sites {
		c.lintSite(s)
	}
	for _, entries := range c.entries {
		for _, e := range entries {
			if c.in.wants(e) && (!e.Tolerated || !invalidHere[e.subject(nil)]) {
				c.lintEntry(e)
			}
		}
	}
}

func (c *comparison) warn(kind Kind, subject Subject, message, remedy string) {
	f := newFinding(kind, subject, message).fix(Northbound, remedy)
	f.Severity = Warning
	c.add(f)
}

func (c *comparison) lintSite(s *site) {
	for _, e := range s.unkeyed {
		c.lintRefused(s, e, false)
	}
	plainRouter := s.Router && s.intent.Chassis == "" && len(s.redirects) == 0
	warned := map[*ovnnb.LoadBalancer]bool{}
	for _, entries := range s.served {
		served := len(entries) - countFunc(entries, (*entry).refused)
		for _, e := range entries {
			c.lintRefused(s, e, served > 0)
		}
		first := slices.IndexFunc(entries, c.in.wants)
		if first < 0 {
			continue
		}
		e := entries[first]
		if served > 1 && !c.taken[e.subject(s)] {
			var names []string
			for _, other := range entries {
				names = append(names, strconv.Quote(other.lb.Name))
			}
			message := "the VIP is in " + plaintext.List(names, 4) + "; each node uses whichever it meets first"
			if winner := c.winners[placedVIP{s, e.key}]; winner != nil {
				message += ", here " + winner.owner()
			}
			c.warn(DuplicateVIP, e.subject(s), message, remedyDuplicate)
		}
		if s.intent.InheritsAll && len(warned) == 0 {
			warned[e.lb] = true
			c.warn(SuspectConfig, s.subject(), "the switch has only its routers' load balancers, and does not use them: its packets are left to the router",
				remedyInherited)
		}
		if plainRouter && !warned[e.lb] {
			warned[e.lb] = true
			c.warn(SuspectConfig, e.subject(s), "the router has no gateway chassis or gateway port, so replies are not translated back",
				"Attach the load balancer to the router's switches, or to a gateway router.")
		}
	}
}

func countFunc(entries []*entry, counts func(*entry) bool) (n int) {
	for _, e := range entries {
		if counts(e) {
			n++
		}
	}
	return n
}

// lintRefused reports an entry that serves nothing. That is only a warning
// if another load balancer serves its VIP.
func (c *comparison) lintRefused(s *site, e *entry, servedAnyway bool) {
	if !e.refused() || !c.in.wants(e) {
		return
	}
	c.count(e)
	r := invalid(e)
	f := newFinding(r.kind, e.subject(s), r.message).fix(Northbound, r.remedy)
	if servedAnyway {
		f.Severity = Warning
	}
	c.add(f)
}

func (c *comparison) lintEntry(e *entry) {
	switch {
	case e.Problem != "" && !e.local:
		r := invalid(e)
		c.warn(r.kind, e.subject(nil), r.message, r.remedy)
	case !e.attached:
		c.warn(Unattached, e.subject(nil), "the load balancer is on no switch and no enabled router, so it serves nothing",
			"Attach it, or delete it.")
	case e.local && !e.refused():
		c.lintSuspect(e)
	}
}

func (c *comparison) lintSuspect(e *entry) {
	suspect := func(message, remedy string) { c.warn(SuspectConfig, e.subject(nil), message, remedy) }
	if e.Tolerated {
		suspect(e.Problem+", which OVN refuses from 22.12 on", remedyEntry(e))
	}
	var unmapped []string
	for _, left := range e.leftOut {
		if mapping := e.mapping(left.Backend); left.Reason == reasonUnmapped && mapping != "" {
			unmapped = append(unmapped, fmt.Sprintf("%s (ovn-northd refuses %q)", endpoint(left.Backend), mapping))
		} else if left.Reason == reasonUnmapped {
			unmapped = append(unmapped, endpoint(left.Backend))
		}
	}
	const remedyMapping = "Give the backend an entry in the load balancer's ip_port_mappings, as PORT:SOURCE_ADDRESS without a prefix length."
	switch {
	case len(unmapped) > 0 && e.HealthChecked:
		suspect("the VIP has a health check, but no port mapping for "+plaintext.List(unmapped, 3)+", which thus cannot be probed", remedyMapping)
	case len(unmapped) > 0:
		suspect("the load balancer is distributed, but has no port mapping for "+plaintext.List(unmapped, 3)+", which no node thus uses",
			"Look at the load balancer's ip_port_mappings, which should name each backend's port.")
	}
	if e.lb.Template {
		c.lintTemplate(e, suspect)
	}
	if !e.Addr.Addr().Is6() {
		return
	}
	for _, field := range e.lb.SelectionFields {
		if side, ok := strings.CutPrefix(field, "ip_"); ok && !slices.Contains(e.lb.SelectionFields, "ipv6_"+side) {
			suspect("selection_fields hashes IPv4 addresses, which this IPv6 VIP's packets do not have",
				"Add ipv6_src or ipv6_dst, which need OVN 25.03, or clear selection_fields.")
			break
		}
	}
	if meant, ok := withForgottenBrackets(e.Key); ok && e.Addr.Port() == 0 && backendsForgotBrackets(e.Value) {
		suspect(fmt.Sprintf("%s is read as an address without a port", e.Key), fmt.Sprintf("If it was meant to have one, write %s.", meant))
	}
}

// withForgottenBrackets reads "fd00::1:80" as [fd00::1]:80. Ports below 20
// are hardly used, and addresses that end so are common.
func withForgottenBrackets(text string) (netip.AddrPort, bool) {
	const lowestLikelyPort = 20
	at := strings.LastIndexByte(text, ':')
	meant, err := netip.ParseAddrPort("[" + text[:max(at, 0)] + "]" + text[max(at, 0):])
	return meant, err == nil && meant.Port() >= lowestLikelyPort
}

func backendsForgotBrackets(list string) bool {
	for backend := range strings.SplitSeq(list, ",") {
		if _, ok := withForgottenBrackets(backend); !ok && backend != "" {
			return false
		}
	}
	return true
}

func validList(key, value string) bool { return ovnnb.ParseVIP(key, value).Problem == "" }

func (c *comparison) lintTemplate(e *entry, suspect func(message, remedy string)) {
	switch {
	case e.undefined != "":
		if c.registered && !c.isSpareAddress(e) {
			suspect(fmt.Sprintf("the template variable %s has no value on this node, so the VIP serves nothing here", e.undefined),
				"Give the variable a value in this chassis's Chassis_Template_Var row.")
		}
	case e.lb.Affinity && strings.Contains(e.Key+e.Value, "^"):
		suspect("session affinity does not work for a template: ovn-controller cannot parse the action that would remember a client",
			"Write the load balancer without a template, or clear affinity_timeout.")
	}
	if e.lb.Event && !e.lb.Reject && e.Value == "" && e.undefined == "" && strings.Contains(e.Key, "^") && !c.raisesEvent[e.subject(nil)] {
		suspect("its empty-backends event never fires, so connections will not wake an idled Service: ovn-controller cannot parse the action for a template",
			"Write the VIP without a template.")
	}
}

// isSpareAddress reports whether e only serves other nodes. ovn-kubernetes gives
// a NodePort as many VIPs as the node with the most addresses needs.
func (c *comparison) isSpareAddress(e *entry) bool {
	if !e.absent() || !slices.ContainsFunc(c.entries[e.lb], func(other *entry) bool { return !other.absent() }) {
		return false
	}
	for _, variables := range c.in.Intent.Variables {
		if _, ok := variables[e.undefined]; ok {
			return true
		}
	}
	return false
}
