package diff

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// paths describes each VIP of the pass's target, layer by layer.
func paths(pass *analysis.Pass, report *Report) []Path {
	all, placed := []Path{}, map[*expect.VIP]bool{}
	for _, dp := range pass.Datapaths {
		for _, claims := range dp.Served {
			for _, v := range claims {
				if pass.Target.Has(v) && dp.Pipeline != nil {
					all, placed[v] = append(all, newPath(pass, dp, v)), true
				}
			}
		}
	}
	for _, vips := range pass.VIPs {
		for _, v := range vips {
			if pass.Target.Has(v) && !placed[v] {
				all = append(all, unplacedPaths(v, report)...)
			}
		}
	}
	all = append(all, rowlessPaths(pass, report)...)
	followed, describe := delivery.Explain(pass), service.Describer(pass.Node)
	for i := range all {
		x := followed[expect.Subject(all[i].Subject)]
		all[i].Ways, all[i].MissingOn = newWays(x.Ways), x.MissingOn
		all[i].Kubernetes = describe(expect.Subject(all[i].Subject))
	}
	slices.SortFunc(all, func(a, b Path) int {
		switch {
		case a.vip() != b.vip() || a.router == b.router:
			return a.compare(b.Subject)
		case a.router:
			return 1
		}
		return -1
	})
	return all
}

// unplacedPaths shows a VIP's row, with any flow that was found all the same.
func unplacedPaths(v *expect.VIP, report *Report) (paths []Path) {
	row := Path{
		Subject: Subject(v.Subject(nil)), Northbound: describeRow(&expect.Datapath{}, v),
		LogicalFlows: []string{}, Backends: []Backend{}, Steps: []Step{}, unplaced: true,
	}
	for _, f := range report.Findings {
		if (f.Flow != "" || f.Kind == VIPUnreachable || f.Kind == ServiceDiffers || f.Kind == ServiceStale) && f.vip() == row.Subject {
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

// rowlessPaths shows the VIPs that only the bridge or only Kubernetes has.
func rowlessPaths(pass *analysis.Pass, report *Report) (paths []Path) {
	for _, f := range report.Findings {
		if f.Kind != StaleVIP && f.Kind != ServiceMissing && (f.Kind != NoBackends || f.LoadBalancer+f.LoadBalancerUUID != "") {
			continue
		}
		path := Path{LogicalFlows: []string{}, Backends: []Backend{}, Steps: []Step{}, unplaced: true}
		if i := slices.IndexFunc(pass.Datapaths, func(dp *expect.Datapath) bool { return dp.Key == f.DatapathKey && dp.Pipeline != nil }); i >= 0 {
			v := expect.Resolve(&ovnnb.LoadBalancer{Protocol: ovnnb.Protocol(f.Protocol)}, ovnnb.ParseVIP(f.VIP, ""), nil)
			path = newPath(pass, pass.Datapaths[i], v)
		}
		path.Subject, path.Northbound = f.Subject, "no load balancer of this datapath has this VIP"
		paths = append(paths, path)
	}
	return paths
}

func newPath(pass *analysis.Pass, dp *expect.Datapath, v *expect.VIP) Path {
	path := Path{Subject: Subject(v.Subject(dp)), Northbound: describeRow(dp, v), LogicalFlows: []string{}, Steps: []Step{}, router: dp.Router}
	flows, _ := pass.LogicalFlows(dp, v.ID)
	for _, l := range flows {
		path.LogicalFlows = append(path.LogicalFlows, l.String())
	}
	var want, have []netip.AddrPort
	if group := pass.Group(dp, v); len(group.Backends) > 0 && !v.Refused() && !dp.StandbyFor(v) {
		want, path.WantGroup = group.Backends, newGroup(group).String()
	}
	if pass.Bridge != nil {
		trace := vip.TraceOf(pass, dp, v)
		path.describe(pass, dp, trace)
		have = trace.Have
	}
	if path.Group != nil && pass.Bridge.Groups[*path.Group] == nil {
		want = nil // a bucket that cannot be seen is not missing
	}
	path.Backends = compareBuckets(want, have, v.LeftOut)
	return path
}

func describeRow(dp *expect.Datapath, v *expect.VIP) string {
	text := fmt.Sprintf("vips:%q=%q", v.Key, v.Value)
	for _, option := range []struct {
		set  bool
		name string
	}{
		{v.LB.Reject, "reject if empty"}, {v.LB.Event, "event if empty"}, {v.LB.SkipSNAT, "skip_snat"}, {v.LB.Affinity, "affinity"},
		{v.HealthChecked, "health-checked"}, {v.LB.Template, "template"}, {v.Distributed, "distributed"},
		{dp.StandbyFor(v), "this node is not the router's active gateway"},
	} {
		if option.set {
			text += ", " + option.name
		}
	}
	return text
}

// describe fills in the bridge's layer.
func (path *Path) describe(pass *analysis.Pass, dp *expect.Datapath, t vip.Trace) {
	path.UsesOriginalTuple = t.ReadOriginalTuple
	for _, step := range t.Steps {
		described := Step{Table: step.Table, Stage: dp.Names[step.Table]}
		if step.Flow != nil {
			described.Flow = step.Flow.String()
		}
		path.Steps = append(path.Steps, described)
	}
	if f := t.Last.Flow; f != nil {
		path.Flow, path.Cookie = f.String(), cookieState(pass, dp, f)
	}
	switch g := pass.Bridge.Groups[t.Group]; {
	case t.End == openflow.Punted:
		path.Punt = ovn.DecodePunt(t.Controller).Detail
	case t.End == openflow.Left && t.Stateless:
		path.WantGroup = ""
	case t.End != openflow.Grouped:
	case g == nil:
		path.Group, path.HaveGroup = new(t.Group), fmt.Sprintf("group %d, which the evidence lacks", t.Group)
	default:
		path.Group, path.HaveGroup = new(t.Group), fmt.Sprintf("group %d: %s", g.ID, describeGroup(pass, g))
		if t.Stateless {
			path.WantGroup = "a bucket for each backend, which a later flow writes into the packet"
		}
	}
}

func describeGroup(pass *analysis.Pass, g *openflow.Group) string {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			installed := Group{Method: g.Method, Fields: slices.Sorted(slices.Values(g.Fields)), Table: ct.Table, Zone: ct.ZoneText(), Marks: ovn.MarksOf(ct)}
			if pass.Coverage.LacksMethod(g) {
				installed.Method = "a method that the dump leaves out"
			}
			return strings.Replace(installed.String(), "select", g.Type, 1)
		}
	}
	return g.Type + ", without NAT"
}

func cookieState(pass *analysis.Pass, dp *expect.Datapath, f *openflow.Flow) string {
	p, cookie := pass.Placement, uint32(f.Cookie)
	switch {
	case slices.ContainsFunc(p.Flows, func(l ovnsb.LogicalFlow) bool { return l.Cookie == cookie }),
		slices.ContainsFunc(p.Stages, func(stage ovnsb.Stage) bool { return slices.Contains(stage.Cookies, cookie) }):
		return "current"
	case dp.Names[f.Table] != "" && pass.Coverage.HasStage(dp.Names[f.Table]):
		return "stale"
	}
	return "" // its stage's logical flows were not read
}

func compareBuckets(want, have []netip.AddrPort, leftOut []expect.LeftOut) []Backend {
	rows := map[netip.AddrPort]*Backend{}
	row := func(backend netip.AddrPort) *Backend {
		if rows[backend] == nil {
			rows[backend] = &Backend{Backend: endpoint.Format(backend)}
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

func newWays(ways []delivery.Way) (public []Way) {
	for _, w := range ways {
		outcome := WayDelivered
		switch {
		case w.Severity == report.Error:
			outcome = WayBroken
		case w.Severity == report.Warning:
			outcome = WayDoubtful
		case w.Reason != "":
			outcome = WayNotFollowed
		}
		public = append(public, Way{endpointIfValid(w.Backend), w.Pod, outcome, w.Reason, newHops(w.Request), newHops(w.Reply)})
	}
	return public
}

func newHops(hops []delivery.Hop) (public []Hop) {
	for _, h := range hops {
		public = append(public, Hop{HopKind(h.Kind), h.Name, endpointIfValid(h.Source), endpointIfValid(h.Destination), h.EndsIn, h.LeavesNode})
	}
	return public
}

func endpointIfValid(e netip.AddrPort) string {
	if !e.IsValid() {
		return ""
	}
	return endpoint.Format(e)
}
