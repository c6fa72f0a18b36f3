package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnnb"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// Each remedy is tested against the real daemons, or only says where to look.
const (
	remedyController   = "Restart ovn-controller on this node. A recompute is not enough: it compares with its own memory, not with the bridge."
	remedyNorthd       = "Check that ovn-northd is running and active (ovn-appctl -t ovn-northd status). If it is, run: ovn-appctl -t ovn-northd inc-engine/recompute"
	remedyCollect      = "Collect it again with \"ovnverify capture\" on the node."
	remedyDuplicate    = "Remove the VIP from all but one of them."
	remedyInherited    = "Attach a load balancer to the switch itself: ovn-northd does not set up NAT for inherited ones alone."
	remedyVersions     = "Run the same release of ovn-northd and ovn-controller. Look for \"error parsing actions\" in ovn-controller's log."
	remedyTemplate     = "Write the VIP without a template. No restart helps: this ovn-northd does not let a template's packets reach the router's own address."
	remedyAffinitySNAT = "Clear the load balancer's affinity_timeout. No restart helps: this ovn-northd cannot give its returning clients their own SNAT flag."
)

// A cause is the first layer that is wrong. Its layer is empty if the evidence cannot tell.
type cause struct {
	layer  Layer
	remedy string
	// because is added to the finding's message.
	because string
	flow    *logical
	// undecided is set if logical flows that were not read could change it.
	undecided bool
}

// finding completes a result with its cause.
func (c *comparison) finding(s *site, r result) Finding {
	f := newFinding(r.kind, r.entry.subject(s), r.message)
	f.Severity = cmp.Or(r.severity, f.Severity)
	f.Want, f.Have, f.Handling = endpoints(r.want), endpoints(r.have), r.handling
	f.fleeting, f.undecided = r.fleeting, r.undecided
	if r.flow != nil {
		f.Flow = r.flow.String()
	}
	switch {
	case r.kind.severity() == Error || r.failed():
		why := c.cause(s, r)
		f.Layer, f.Remedy, f.undecided, f.explained = why.layer, why.remedy, why.undecided, why.because != ""
		f.fleeting = f.fleeting || !r.failed() // a warning that a change in flight can cause
		if why.because != "" {
			f.Message += ": " + why.because
		}
		if why.flow != nil {
			f.LogicalFlow = why.flow.String()
		}
	case r.uncertain || r.fleeting:
		f.Remedy = remedyCollect
	}
	if f.undecided && !c.logicalIndex().hints[tables.Hint(f.LoadBalancerUUID)] {
		f.wanted = f.LoadBalancerUUID
	}
	return f
}

// cause blames ovn-controller only where the bridge differs from the southbound database.
func (c *comparison) cause(s *site, r result) cause {
	e := r.entry
	flows, known := c.logicalFlows(s, e.key)
	// An event flow outranks whatever is beside it.
	right := slices.IndexFunc(flows, func(l *logical) bool { return l.Priority == flows[0].Priority && l.agrees(s, e) })
	var own *logical
	if len(flows) > 0 {
		own = flows[max(0, right)]
	}
	partial := !c.in.Placement.AllFlows
	switch {
	case r.remedy != "":
		return cause{layer: Northbound, remedy: r.remedy, flow: own, undecided: !known}
	case own == nil && known && !s.standbyFor(e) && (len(e.listed) > 0 || e.lb.Reject && e.undefined == ""):
		return cause{layer: Southbound, remedy: remedyNorthd}
	case own != nil && c.bridge != nil && c.cannotParse(s, own):
		return cause{layer: Southbound, remedy: remedyVersions, flow: own,
			because: fmt.Sprintf("ovn-controller installed nothing for its logical flow, and seems unable to parse the action %.200q", own.Actions)}
	case own != nil && right < 0:
		// Another load balancer's flow may be the right one: equal flows are merged.
		return cause{layer: Southbound, remedy: remedyNorthd, flow: own, undecided: partial}
	}
	bridge := cause{layer: OpenFlow, remedy: remedyController, flow: own, undecided: !known}
	if c.bridge == nil {
		return bridge
	}
	for _, look := range []func(*site, result, *logical) cause{c.bypassed, c.lacksHelper, c.misled} {
		why := look(s, r, own)
		if why.remedy != "" {
			why.undecided = why.undecided || bridge.undecided
			return why
		}
		bridge.undecided, bridge.flow = bridge.undecided || why.undecided, cmp.Or(why.flow, bridge.flow)
	}
	return bridge
}

// cannotParse reports whether ovn-controller has refused a logical flow. Its
// log may say so; otherwise an action that is new to us, and that no installed
// flow has, does.
func (c *comparison) cannotParse(s *site, l *logical) bool {
	logged := func(line string) bool {
		_, quoted, ok := strings.Cut(line, `error parsing actions "`)
		return ok && strings.HasPrefix(quoted, l.Actions[:min(len(l.Actions), 1000)])
	}
	installed := func(other *logical) bool { return c.hasFlowOf(s, other) }
	return (l.unknown != "" && !slices.ContainsFunc(c.logicalIndex().unknown[l.unknown], installed) || slices.ContainsFunc(c.in.Log, logged)) && !installed(l)
}

// origin returns the current logical flow that f was made from, if any.
func (c *comparison) origin(s *site, f *openflow.Flow) *logical {
	for _, l := range onSite(s, c.logicalIndex().byCookie[uint32(f.Cookie)]) {
		if l.Stage == s.names[f.Table] && l.Priority == int(f.Priority) {
			return l
		}
	}
	return nil
}

// bypassed looks for the rule that keeps a switch's packets out of conntrack.
func (c *comparison) bypassed(s *site, r result, _ *logical) (why cause) {
	const aclOffset, trackingPriority = 1000, 100
	for _, f := range r.bypass {
		l, whole := c.origin(s, f), c.hasWholeStage(s.names[f.Table])
		why.undecided = why.undecided || l == nil && !c.in.Placement.AllFlows && f.Priority > trackingPriority
		switch {
		case l == nil && whole:
			return why // stale
		case f.Table == s.preACL && f.Priority >= aclOffset:
			acls := slices.Concat(s.intent.StatelessACLs, c.in.Intent.PortGroupACLs)
			acls = slices.DeleteFunc(acls, func(acl ovnnb.ACL) bool { return acl.Priority+aclOffset != int(f.Priority) })
			if l != nil {
				acls = slices.DeleteFunc(acls, func(acl ovnnb.ACL) bool { return tables.Hint(acl.UUID) != l.Hint && acl.Match != l.Match })
			}
			if len(acls) > 0 {
				return cause{layer: Northbound, remedy: remedyStatelessACL(s, acls[0]), flow: l, undecided: why.undecided,
					because: fmt.Sprintf("the allow-stateless ACL %q%s keeps its packets out of conntrack", acls[0].Match, ofPortGroup(acls[0]))}
			} else if l != nil {
				return c.misledBy(s, l)
			}
			return why
		case l != nil && f.Table == s.preLB && l.Actions == "next;" && !strings.Contains(l.Match, "reg0["):
			for _, option := range skipsConntrack {
				if value := c.in.Intent.Options[option]; skips(value, r.entry.Addr.Addr()) {
					return cause{layer: Northbound, flow: l,
						because: fmt.Sprintf("NB_Global's option %s=%q keeps its packets out of conntrack", option, value),
						remedy:  "Look at where that option is set, which is in Kube-OVN's settings, and at whether it should cover this VIP."}
				}
			}
			return c.misledBy(s, l)
		}
	}
	return why
}

// skipsConntrack are the options of Kube-OVN's patched northd that name destinations not to track.
var skipsConntrack = []string{"skip_conntrack_dst_cidrs", "node_local_dns_ip", "ls_ct_skip_dst_lport_ips"}

func skips(option string, vip netip.Addr) bool {
	for item := range strings.SplitSeq(option, ",") {
		item = strings.TrimSpace(item)
		network, _ := netip.ParsePrefix(item)
		if addr, _ := netip.ParseAddr(item); addr == vip || network.Contains(vip) || item == "true" {
			return true
		}
	}
	return false
}

func ofPortGroup(acl ovnnb.ACL) string {
	if acl.PortGroup == "" {
		return ""
	}
	return fmt.Sprintf(" of the port group %q", acl.PortGroup)
}

// lacksHelper asks whether northd wrote the flows that the VIP's own depends on.
func (c *comparison) lacksHelper(s *site, r result, own *logical) cause {
	e, ix := r.entry, c.logicalIndex()
	oneGateway := s.Router && e.lb.StatelessNAT && own != nil && !own.stateless
	stage, helpers := s.names[s.balancer], []*logical(nil)
	switch {
	case r.lostAffinity.IsValid():
		helpers = ix.affinity[r.lostAffinity.Addr()]
	case s.Router && (r.kind == ConntrackMissing || oneGateway):
		stage = tables.RouterDefrag
		helpers = slices.DeleteFunc(slices.Clone(ix.naming[e.Addr.Addr()]), func(l *logical) bool { return l.Stage != stage })
	case r.bare != 0:
		stage = s.names[r.bare]
		helpers = ix.general[stage]
	default:
		return cause{}
	}
	switch helpers := onSite(s, helpers); {
	case len(helpers) > 0:
		return cause{flow: helpers[0]}
	case !c.hasWholeStage(stage):
		return cause{undecided: !c.in.Placement.AllFlows}
	case oneGateway:
		return cause{layer: Northbound, flow: own,
			because: "use_stateless_nat takes it out of conntrack, which a router with fewer than two gateway ports needs",
			remedy:  "Look at the load balancer's option use_stateless_nat: it is meant for routers with several gateway ports."}
	}
	return cause{layer: Southbound, remedy: remedyNorthd}
}

// misled asks whether the flow that decides is true to a logical flow of its own.
func (c *comparison) misled(s *site, r result, own *logical) cause {
	f, e := r.flow, r.entry
	if f == nil || f.Cookie == 0 || f.Priority == 0 || !s.isStage(f.Table) {
		return cause{}
	}
	stage, l := s.names[f.Table], c.origin(s, f)
	key, named := flowKey(f)
	switch {
	case l == nil && own != nil && own.Stage == stage && own.Priority == int(f.Priority) && named && key == e.key:
		return cause{} // a logical flow with the same match would have been read with its own
	case l == nil && !c.in.Placement.AllFlows:
		return cause{undecided: true}
	case l == nil && !c.hasWholeStage(stage) && !slices.Contains(tables.BulkStages, stage):
		return cause{flow: own, remedy: fmt.Sprintf("The evidence lacks the logical flows of %s. Look for the cookie %#x in \"ovn-sbctl --uuid lflow-list\", or make a new capture.", stage, f.Cookie)}
	case l == nil || l == own || !c.saysTheSame(l, f):
		return cause{}
	case own != nil && own.stateless && l.Hint == own.Hint:
		return cause{} // its own choice of a number
	case r.lostAffinity.IsValid():
		if l.returning && l.snat != snatMark(s, e) && r.kind == GroupDiffers {
			why := c.misledBy(s, l)
			why.remedy = remedyAffinitySNAT
			return why
		}
		return cause{}
	case f.Table == s.balancer && own != nil && (l.Priority < own.Priority || l.agrees(s, e) || l.stateless):
		return cause{}
	}
	// The flow that should have taken the packet first may be what is lost.
	for _, above := range onSite(s, c.logicalIndex().naming[e.Addr.Addr()]) {
		if above.Stage == stage && above.Priority >= l.Priority && above.fits(e.key) && !c.hasFlowOf(s, above) {
			return cause{flow: above}
		}
	}
	why := c.misledBy(s, l)
	why.undecided = !c.in.Placement.AllFlows
	if e.lb.Template && l.handling == Drops && stage == "lr_in_ip_input" {
		why.remedy = remedyTemplate
	}
	return why
}

// fits reports whether m's protocol and port, if it has them, are a VIP's.
func (m logicalMatch) fits(key vipKey) bool {
	return (m.protocol == 0 || m.protocol == key.protocol) && (m.port == 0 || m.port == key.addr.Port())
}

// saysTheSame reports whether f does with a packet what l asks for.
func (c *comparison) saysTheSame(l *logical, f *openflow.Flow) bool {
	does := Drops
	for _, action := range f.Actions {
		switch a := action.(type) {
		case openflow.ToGroup:
			g := c.bridge.Groups[uint32(a)]
			if _, choices, ok := strings.Cut(l.Actions, "select("); ok && g != nil {
				choices, _, _ = strings.Cut(choices, ")")
				return len(g.Buckets) == strings.Count(choices, ",")+1
			}
			return g != nil && l.handling == "" && slices.Equal(backendsOf(nil, g), l.backends)
		case *openflow.Controller:
			if handling := decodePunt(a).handling; handling != Drops {
				return handling == l.handling
			}
			return l.handling == PassesOn && l.Actions != "next;" // a punt that no load balancer makes
		case openflow.Resubmit, openflow.GotoTable, *openflow.CT:
			does = PassesOn
		}
	}
	return does == l.handling
}

// misledBy blames a logical flow that the VIP's row does not ask for.
func (c *comparison) misledBy(s *site, l *logical) cause {
	because := fmt.Sprintf("the bridge is true to the logical flow %08x in %s, (%.120s) => (%.120s)", l.Cookie, l.Stage, l.Match, l.Actions)
	if row := c.rowBehind(s, l.Hint); row != "" {
		because += ", which ovn-northd made for " + row
	}
	return cause{layer: Southbound, remedy: remedyNorthd, because: because, flow: l}
}

// rowBehind names the northbound row that a logical flow's hint points to.
func (c *comparison) rowBehind(s *site, hint string) string {
	if hint == "" {
		return ""
	}
	for uuid, name := range s.intent.RouterPorts {
		if tables.Hint(uuid) == hint {
			return fmt.Sprintf("the router port %q", name)
		}
	}
	for _, lb := range s.intent.LoadBalancers {
		if tables.Hint(lb.UUID) == hint {
			return fmt.Sprintf("the load balancer %q", lb.Name)
		}
	}
	if tables.Hint(s.intent.UUID) == hint {
		return strconv.Quote(s.Name) + " itself"
	}
	return fmt.Sprintf("the northbound row %s", hint)
}

// command quotes a command line, since its words come from a database.
func command(words ...string) string {
	for i, word := range words {
		words[i] = plaintext.Line(word)
	}
	return shellquote.Join(words...)
}

// ovsdbString quotes s as ovn-nbctl reads a key or a value.
func ovsdbString(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}

func remedyEntry(e *entry) string {
	const advice = "Correct it where the load balancer is managed"
	if e.lb.UUID == "" {
		return advice + "."
	}
	if tidy := strings.Join(endpoints(e.Backends), ","); e.Tolerated && !e.lb.Template && validList(e.Key, tidy) {
		return advice + ", or: " + command("ovn-nbctl", "set", "Load_Balancer", e.lb.UUID, "vips:"+ovsdbString(e.Key)+"="+ovsdbString(tidy))
	}
	return advice + "; IPv6 with a port needs brackets. To see the row: " + command("ovn-nbctl", "list", "Load_Balancer", e.lb.UUID)
}

func remedyStatelessACL(s *site, acl ovnnb.ACL) string {
	show := command("ovn-nbctl", "list", "ACL", acl.UUID)
	if acl.UUID == "" {
		show = command("ovn-nbctl", "acl-list", s.intent.UUID)
	}
	return "Narrow the ACL so that it does not match the VIP, or make it allow-related. To see it: " + show
}
