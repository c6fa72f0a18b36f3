// Package explain lays each layer's evidence on a VIP side by side. It does no I/O.
package explain

import (
	"errors"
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
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// ErrNoTarget is for an empty target.
var ErrNoTarget = errors.New("nothing to explain: name a Service, a VIP or a load balancer")

// Paths describes each VIP of the pass's target, layer by layer. The findings are its report's.
func Paths(pass *analysis.Pass, findings []report.Finding) []report.Path {
	all, placed := []report.Path{}, map[*expect.VIP]bool{}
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
				all = append(all, unplacedPaths(v, findings)...)
			}
		}
	}
	all = append(all, rowlessPaths(pass, findings)...)
	followed, describe := delivery.Explain(pass), service.Describer(pass.Node)
	for i := range all {
		x := followed[all[i].Subject]
		all[i].Ways, all[i].MissingOn = x.Ways, x.MissingOn
		all[i].Kubernetes = describe(all[i].Subject)
	}
	slices.SortFunc(all, func(a, b report.Path) int {
		switch {
		case a.Anywhere() != b.Anywhere() || a.Router == b.Router:
			return report.CompareSubjects(a.Subject, b.Subject)
		case a.Router:
			return 1
		}
		return -1
	})
	return all
}

// namesDatapath are the kinds whose datapath is worth showing, though they quote no flow.
var namesDatapath = []report.Kind{report.VIPUnreachable, report.ServiceDiffers, report.ServiceStale}

// unplacedPaths shows a VIP's row, with any flow that was found all the same.
func unplacedPaths(v *expect.VIP, findings []report.Finding) (paths []report.Path) {
	row := report.Path{Subject: v.Subject(nil), Northbound: describeRow(&expect.Datapath{}, v), Unplaced: true}
	for _, f := range findings {
		placed := f.Flow != "" || slices.Contains(namesDatapath, f.Kind)
		if placed && f.Anywhere() == row.Subject {
			path := row
			path.Subject, path.Flow = f.Subject, f.Flow
			paths = append(paths, path)
		}
	}
	if paths == nil {
		return []report.Path{row}
	}
	return paths
}

// rowlessPaths shows the VIPs that only the bridge or only Kubernetes has.
func rowlessPaths(pass *analysis.Pass, findings []report.Finding) (paths []report.Path) {
	for _, f := range findings {
		emptyService := f.Kind == report.NoBackends && f.LoadBalancer+f.LoadBalancerUUID == ""
		if f.Kind != report.StaleVIP && f.Kind != report.ServiceMissing && !emptyService {
			continue
		}
		path := report.Path{Unplaced: true}
		hasIt := func(dp *expect.Datapath) bool { return dp.Key == f.DatapathKey && dp.Pipeline != nil }
		if i := slices.IndexFunc(pass.Datapaths, hasIt); i >= 0 {
			lb := &ovnnb.LoadBalancer{Protocol: ovnnb.Protocol(f.Protocol)}
			path = newPath(pass, pass.Datapaths[i], expect.Resolve(lb, ovnnb.ParseVIP(f.VIP, ""), nil))
		}
		path.Subject, path.Northbound = f.Subject, "no load balancer of this datapath has this VIP"
		paths = append(paths, path)
	}
	return paths
}

func newPath(pass *analysis.Pass, dp *expect.Datapath, v *expect.VIP) report.Path {
	path := report.Path{Subject: v.Subject(dp), Northbound: describeRow(dp, v), Router: dp.Router}
	flows, _ := pass.LogicalFlows(dp, v.ID)
	for _, l := range flows {
		path.LogicalFlows = append(path.LogicalFlows, l.String())
	}
	var want, have []netip.AddrPort
	if group := pass.Group(dp, v); len(group.Backends) > 0 && !v.Refused() && !dp.StandbyFor(v) {
		want = group.Backends
		path.WantGroup = GroupText(group.Method, group.Fields, group.Zone.String(), group.Marks, group.Table)
	}
	if pass.Bridge != nil {
		trace := vip.TraceOf(pass, dp, v)
		describeBridge(&path, pass, dp, trace)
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
		{v.LB.Reject, "reject if empty"}, {v.LB.Event, "event if empty"},
		{v.LB.SkipSNAT, "skip_snat"}, {v.LB.Affinity, "affinity"},
		{v.HealthChecked, "health-checked"}, {v.LB.Template, "template"}, {v.Distributed, "distributed"},
		{dp.StandbyFor(v), "this node is not the router's active gateway"},
	} {
		if option.set {
			text += ", " + option.name
		}
	}
	return text
}

// describeBridge fills in the bridge's layer.
func describeBridge(path *report.Path, pass *analysis.Pass, dp *expect.Datapath, t vip.Trace) {
	path.UsesOriginalTuple = t.ReadOriginalTuple
	for _, step := range t.Steps {
		described := report.Step{Table: step.Table, Stage: dp.Names[step.Table]}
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
		path.Group, path.HaveGroup = ptr.To(t.Group), fmt.Sprintf("group %d, which the evidence lacks", t.Group)
	default:
		path.Group, path.HaveGroup = ptr.To(t.Group), fmt.Sprintf("group %d: %s", g.ID, describeGroup(pass, g))
		if t.Stateless {
			path.WantGroup = "a bucket for each backend, which a later flow writes into the packet"
		}
	}
}

func describeGroup(pass *analysis.Pass, g *openflow.Group) string {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			method, fields := g.Method, slices.Sorted(slices.Values(g.Fields))
			if pass.Coverage.LacksMethod(g) {
				method = "a method that the dump leaves out"
			}
			text := GroupText(method, fields, ct.ZoneText(), ovn.MarksOf(ct), ct.Table)
			return strings.Replace(text, "select", g.Type, 1)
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

func compareBuckets(want, have []netip.AddrPort, leftOut []expect.LeftOut) (backends []report.Backend) {
	rows := map[netip.AddrPort]*report.Backend{}
	row := func(backend netip.AddrPort) *report.Backend {
		if rows[backend] == nil {
			rows[backend] = &report.Backend{Backend: endpoint.Format(backend)}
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
	for _, backend := range slices.SortedFunc(maps.Keys(rows), netip.AddrPort.Compare) {
		backends = append(backends, *rows[backend])
	}
	return backends
}

// GroupText describes all of a select group but its backends.
func GroupText(method string, fields []string, zone string, marks uint32, table uint8) string {
	return fmt.Sprintf("select by %s, zone %s, marks %#x, then table %d",
		ovn.MethodText(method, fields), zone, marks, table)
}

// Wants asks for the logical flows that paths lack: first their load
// balancers' own, and then all if a packet ends in none of those.
func Wants(pass *analysis.Pass, paths []report.Path) (request evidence.FlowRequest) {
	if pass.Placement == nil || pass.Coverage.AllLogicalFlows {
		return request
	}
	for _, path := range paths {
		switch uuid := path.LoadBalancerUUID; {
		case path.Unplaced:
		case uuid != "" && !pass.Logical().Hints[tables.Hint(uuid)]:
			request.Balancers = append(request.Balancers, uuid)
		case len(path.LogicalFlows) == 0, path.Flow != "" && path.Cookie == "":
			request.All = true
		}
	}
	return request
}
