package diff

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// An Explanation is the report on one target, with each layer's evidence.
type Explanation struct {
	*Report
	Target string `json:"target"`
	// Paths has one element for each VIP of the target on each local datapath,
	// or one without a datapath if none is known to serve the VIP.
	Paths []Path `json:"paths"`
	// Log holds the lines of ovn-controller's log that bear on the errors.
	Log []string `json:"log,omitempty"`
}

// A Path is one VIP on one datapath, layer by layer. What the evidence lacks
// is left empty.
type Path struct {
	Subject
	// Northbound is the row's entry, with the options that matter.
	Northbound string `json:"northbound"`
	// LogicalFlows decide the VIP, highest priority first.
	LogicalFlows []string `json:"logical_flows"`
	// Flow is the installed flow in which the packet ends.
	Flow string `json:"flow,omitempty"`
	// Cookie is "current" if a logical flow has Flow's cookie and "stale" if none has.
	Cookie string `json:"cookie,omitempty"`
	// Punt is Flow's userdata, decoded, if it sends to the controller.
	Punt string `json:"punt,omitempty"`
	// WantGroup and HaveGroup describe the groups, but for their backends.
	WantGroup string    `json:"want_group,omitempty"`
	HaveGroup string    `json:"have_group,omitempty"`
	Backends  []Backend `json:"backends"`
	// Group is the id of the group that Flow uses, if it uses one.
	Group *uint32 `json:"group,omitempty"`
	// Steps are the lookups on the packet's way.
	Steps []Step `json:"steps"`
	// UsesOriginalTuple is set if the flows read conntrack's copy of the
	// headers, which ofproto/trace leaves empty.
	UsesOriginalTuple bool `json:"uses_original_tuple,omitempty"`
	// Trace is ofproto/trace's second opinion, if the root package asked for one.
	Trace string `json:"trace,omitempty"`
	// Ways has each backend's way, from a client and back.
	Ways []Way `json:"ways,omitempty"`
	// MissingOn names the switches, one router away, that do not have the VIP.
	MissingOn []string `json:"missing_on,omitempty"`

	unplaced bool // no southbound datapath serves it
}

// A Backend compares one backend's expected and installed buckets.
type Backend struct {
	Backend string `json:"backend"`
	Want    int    `json:"want"`
	Have    int    `json:"have"`
	// LeftOut is the reason, as in [LeftOut], why it should have none.
	LeftOut string `json:"left_out,omitempty"`
}

// A Step is one table on a packet's way.
type Step struct {
	Table uint8 `json:"table"`
	// Stage is empty for a table that stages call as a subroutine.
	Stage string `json:"stage,omitempty"`
	// Flow is empty if none matched.
	Flow string `json:"flow,omitempty"`
}

// Explain shows a Service ("namespace/name"), a VIP, or a load balancer (by
// name, UUID or Octavia id). The target replaces the input's own narrowing.
// For an unknown one, the error suggests near matches.
func Explain(in Input, target string) (*Explanation, error) {
	in.Service, in.VIP, in.All = "", parseEndpoint(target), true
	owns := func(lb *ovnnb.LoadBalancer) bool { return lb.Service == target }
	switch {
	case target == "":
		return nil, errors.New("nothing to explain: name a Service, a VIP or a load balancer")
	case in.VIP.IsValid():
	case in.Intent != nil && slices.ContainsFunc(in.Intent.LoadBalancers, owns):
		in.Service = target
	default:
		in.balancer = target
	}
	c, err := newComparison(in)
	if err != nil {
		return nil, err
	}
	report, err := c.run()
	if err != nil {
		return nil, err
	}
	x := &Explanation{Report: report, Target: target, Paths: []Path{}}
	j := &judge{comparison: c}
	placed := map[*entry]bool{}
	for _, s := range c.sites {
		for _, entries := range s.served {
			for _, e := range entries {
				if in.wants(e) && s.pipeline != nil {
					x.Paths, placed[e] = append(x.Paths, j.path(s, e)), true
				}
			}
		}
	}
	for _, entries := range c.entries {
		for _, e := range entries {
			if in.wants(e) && !placed[e] {
				x.Paths = append(x.Paths, c.unplacedPaths(e)...)
			}
		}
	}
	x.Paths = append(x.Paths, j.stalePaths()...)
	slices.SortFunc(x.Paths, func(a, b Path) int { return a.compare(b.Subject) })
	x.Log = quoteLog(in.Log, report.Findings)
	return x, nil
}

// unplacedPaths shows an entry's row, with any flow that was found all the same.
func (c *comparison) unplacedPaths(e *entry) (paths []Path) {
	row := Path{
		Subject: e.subject(nil), Northbound: describeEntry(&site{}, e),
		LogicalFlows: []string{}, Backends: []Backend{}, Steps: []Step{}, unplaced: true,
	}
	for _, f := range c.report.Findings {
		if f.Flow != "" && f.vip() == row.Subject {
			path := row
			path.Subject, path.Flow = f.Subject, f.Flow
			paths = append(paths, path)
		}
	}
	if paths == nil {
		return []Path{row}
	}
	return paths
}

func (j *judge) stalePaths() (paths []Path) {
	for _, f := range j.report.Findings {
		i := slices.IndexFunc(j.sites, func(s *site) bool { return s.Key == f.DatapathKey })
		if f.Kind != StaleVIP || i < 0 {
			continue
		}
		e := newEntry(&ovnnb.LoadBalancer{Protocol: ovnnb.Protocol(f.Protocol)}, ovnnb.ParseVIP(f.VIP, ""), nil, health{})
		path := j.path(j.sites[i], e)
		path.Subject, path.Northbound = f.Subject, "no load balancer of this datapath has this VIP"
		paths = append(paths, path)
	}
	return paths
}

func (j *judge) path(s *site, e *entry) Path {
	path := Path{Subject: e.subject(s), Northbound: describeEntry(s, e), LogicalFlows: []string{}, Steps: []Step{}}
	flows, _ := j.logicalFlows(s, e.key)
	for _, l := range flows {
		path.LogicalFlows = append(path.LogicalFlows, l.String())
	}
	want := e.usable
	if e.refused() || s.standbyFor(e) {
		want = nil
	}
	if len(want) > 0 {
		path.WantGroup = j.expectedGroup(s, e).String()
	}
	var have []netip.AddrPort
	if j.bridge != nil {
		have = j.describeWalk(s, e, &path)
	}
	if path.Group != nil && j.bridge.Groups[*path.Group] == nil {
		want = nil // a bucket that cannot be seen is not missing
	}
	path.Backends = compareBuckets(want, have, e.leftOut)
	return path
}

func describeEntry(s *site, e *entry) string {
	text := fmt.Sprintf("vips:%q=%q", e.Key, e.Value)
	for _, option := range []struct {
		set  bool
		name string
	}{
		{e.lb.Reject, "reject"}, {e.lb.Event, "event"}, {e.lb.SkipSNAT, "skip_snat"}, {e.lb.Affinity, "affinity"},
		{e.HealthChecked, "health-checked"}, {e.lb.Template, "template"}, {e.distributed, "distributed"}, {s.standbyFor(e), "this node is not the router's active gateway"},
	} {
		if option.set {
			text += ", " + option.name
		}
	}
	return text
}

// describeWalk fills in the bridge's layer, and returns the installed backends.
func (j *judge) describeWalk(s *site, e *entry, path *Path) (have []netip.AddrPort) {
	j.send(question{site: s, entry: e, protocol: protocolNumber(e.protocol())})
	w := &j.walk
	path.UsesOriginalTuple = w.ReadOriginalTuple
	for _, step := range w.Steps {
		described := Step{Table: step.Table, Stage: s.names[step.Table]}
		if step.Flow != nil {
			described.Flow = step.Flow.String()
		}
		path.Steps = append(path.Steps, described)
	}
	if f := w.Last.Flow; f != nil {
		path.Flow, path.Cookie = f.String(), j.cookieState(s, f)
	}
	if w.End == openflow.Punted {
		path.Punt = decodePunt(w.Controller).detail
	}
	if w.End == openflow.Left && j.rewritesStatelessly(question{site: s, entry: e}) {
		path.WantGroup = ""
		return []netip.AddrPort{w.Packet.Destination()}
	}
	if w.End != openflow.Grouped {
		return nil
	}
	path.Group = new(w.Group)
	g := j.bridge.Groups[w.Group]
	if g == nil {
		path.HaveGroup = fmt.Sprintf("group %d, which the evidence lacks", w.Group)
		return nil
	}
	path.HaveGroup = fmt.Sprintf("group %d: %s", g.ID, describeGroup(g))
	if j.rewritesStatelessly(question{site: s, entry: e}) {
		path.WantGroup = "a bucket for each backend, which a later flow writes into the packet"
		have, _ = j.rewrites(question{site: s, entry: e}, g)
		return have
	}
	return backendsOf(nil, g)
}

func describeGroup(g *openflow.Group) string {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			installed := Group{Method: g.Method, Fields: slices.Sorted(slices.Values(g.Fields)), Table: ct.Table, Zone: ct.ZoneText(), Marks: marksOf(ct)}
			if g.MethodUnknown {
				installed.Method = "a method that the dump leaves out"
			}
			return strings.Replace(installed.String(), "select", g.Type, 1)
		}
	}
	return g.Type + ", without NAT"
}

func (j *judge) cookieState(s *site, f *openflow.Flow) string {
	p, cookie := j.in.Placement, uint32(f.Cookie)
	switch {
	case slices.ContainsFunc(p.Flows, func(l ovnsb.LogicalFlow) bool { return l.Cookie == cookie }),
		slices.ContainsFunc(p.Stages, func(stage ovnsb.Stage) bool { return slices.Contains(stage.Cookies, cookie) }):
		return "current"
	case s.names[f.Table] != "" && j.hasWholeStage(s.names[f.Table]):
		return "stale"
	}
	return "" // its stage's logical flows were not read
}

func compareBuckets(want, have []netip.AddrPort, leftOut []LeftOut) []Backend {
	rows := map[netip.AddrPort]*Backend{}
	row := func(backend netip.AddrPort) *Backend {
		if rows[backend] == nil {
			rows[backend] = &Backend{Backend: endpoint(backend)}
		}
		return rows[backend]
	}
	for _, backend := range want {
		row(backend).Want++
	}
	for _, backend := range have {
		row(backend).Have++
	}
	for _, left := range leftOut {
		row(left.Backend).LeftOut = left.Reason
	}
	backends := []Backend{}
	for _, backend := range slices.SortedFunc(maps.Keys(rows), netip.AddrPort.Compare) {
		backends = append(backends, *rows[backend])
	}
	return backends
}
