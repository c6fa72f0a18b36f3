package diff

import (
	"io"
	"time"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Trace is one client's connection, followed across nodes to each backend and
// back. Its JSON is what "ovnverify trace -o json" prints; later releases may add keys.
type Trace struct {
	// Version is that of the JSON, 1.
	Version int `json:"version"`
	// Client and Target are as they were asked for.
	Client string `json:"client"`
	Target string `json:"target"`
	// Outcome is the worst of the ways'. From worst to best, they are WayBroken,
	// WayDenied, WayUnknown, WayNoBackends and WayDelivered.
	Outcome WayOutcome `json:"outcome"`
	// Ways has one for each backend, or one in all where none is reached or the target is no VIP.
	Ways []Way `json:"ways"`
	// Findings say what is at fault for the broken ways.
	Findings []TraceFinding `json:"findings"`
	// Nodes are those on the way, the client's first.
	Nodes []TraceNode `json:"nodes"`
	// Notes say what had to be assumed.
	Notes []string `json:"notes,omitempty"`
}

// A TraceFinding is a finding with the node that is at fault, which need not be the one where the packet stops.
type TraceFinding struct {
	Finding
	Node string `json:"node"`
}

// A TraceNode says how one node was read.
type TraceNode struct {
	// Name is its host name.
	Name string `json:"name"`
	// Error is why it was not read.
	Error string `json:"error,omitempty"`
	// These are as in a [Report].
	Connections string    `json:"connections,omitempty"`
	Chassis     string    `json:"chassis,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	Versions    Versions  `json:"versions,omitzero"`
	Platform    string    `json:"platform,omitempty"`
	Via         string    `json:"via,omitempty"`
	Log         []string  `json:"log,omitempty"`
	Notes       []string  `json:"notes,omitempty"`

	// read has what only this module needs of the node's report.
	read *report.Report
}

// String returns the text, without colour.
func (t *Trace) String() string { return layout.Trace(t.internal(), false).String() }

// WriteText writes the answer, then each way hop by hop with ">>" where it
// stops, then what to do. Unless verbose, ways that end alike are shown once.
func (t *Trace) WriteText(w io.Writer, options TextOptions) error {
	return layout.Trace(t.internal(), options.Verbose).WriteText(w, options.internal())
}

func init() {
	hook.Register(newTrace)
	hook.Register((*Trace).internal)
}

func newTrace(t *report.Trace) *Trace {
	if t == nil {
		return nil
	}
	public := &Trace{
		Version: reportVersion, Client: t.Client, Target: t.Target, Outcome: WayOutcome(t.Outcome),
		Ways: orEmpty(hook.Each(t.Ways, newWay)), Findings: []TraceFinding{}, Nodes: []TraceNode{}, Notes: t.Notes,
	}
	for _, n := range t.Nodes {
		r := n.Report
		if r == nil {
			r = &report.Report{}
		}
		public.Nodes = append(public.Nodes, TraceNode{
			Name: n.Name, Error: n.Error, Chassis: r.Chassis, Time: r.Time, Versions: Versions(r.Versions),
			Platform: r.Platform, Via: r.Access.Pod, Log: r.Log, Notes: r.Notes, read: r,
			Connections: string(r.Connections),
		})
		for _, f := range r.Findings {
			public.Findings = append(public.Findings, TraceFinding{newFinding(f), n.Name})
		}
	}
	return public
}

func (t *Trace) internal() *report.Trace {
	findings := map[string][]report.Finding{}
	for _, f := range t.Findings {
		findings[f.Node] = append(findings[f.Node], f.internal())
	}
	member := func(n TraceNode) report.Member {
		var r report.Report
		if n.read != nil {
			r = *n.read
		}
		r.Chassis, r.Time = n.Chassis, n.Time
		r.Versions, r.Platform = report.Versions(n.Versions), n.Platform
		r.Log, r.Notes = n.Log, n.Notes
		r.Connections = conntrack.Scope(n.Connections)
		r.Access.Pod, r.Findings = n.Via, findings[n.Name]
		return report.Member{Name: n.Name, Error: n.Error, Report: &r}
	}
	return &report.Trace{
		Client: t.Client, Target: t.Target, Outcome: report.WayOutcome(t.Outcome),
		Ways: hook.Each(t.Ways, Way.internal), Nodes: hook.Each(t.Nodes, member), Notes: t.Notes,
	}
}
