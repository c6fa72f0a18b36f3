package diff

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/layout"
)

// String returns the explanation as text, without colour.
func (x *Explanation) String() string {
	var text strings.Builder
	_ = x.WriteText(&text, TextOptions{}) // a Builder takes every write
	return text.String()
}

// WriteText writes each path layer by layer, with ">>" at the first layer
// that diverges, then what to do and the log's lines.
func (x *Explanation) WriteText(w io.Writer, options TextOptions) error {
	paths, shown := x.judgedPaths(), map[Subject]Kind{}
	for _, p := range paths {
		shown[p.finding.Subject] = p.finding.Kind
	}
	inPath := func(f Finding) bool { return shown[f.Subject] == f.Kind }
	d := x.document(slices.DeleteFunc(slices.Clone(x.Findings), inPath))
	remedied, _ := layout.Entries(laidOut(slices.DeleteFunc(slices.Clone(x.Findings), func(f Finding) bool { return !inPath(f) || f.Remedy == "" })), 0)
	for i := range remedied {
		remedied[i].Fields = remedied[i].Advice() // its path has said the rest
	}
	d.Entries = slices.Concat(remedied, d.Entries)
	d.Sections = slices.Insert(d.Sections, 0, layout.Log("ovn-controller's log", x.Log))
	for _, alike := range layout.GroupBy(paths, judgedPath.likeness) {
		together := len(alike)
		if options.Verbose {
			together = 1
		}
		for some := range slices.Chunk(alike, together) {
			d.Paths = append(d.Paths, foldPaths(some))
		}
	}
	return d.WriteText(w, layout.TextOptions{Color: options.Color, Verbose: options.Verbose})
}

// A judgedPath has the finding that speaks for it, if any does.
type judgedPath struct {
	Path
	finding Finding
	healthy bool
}

// judgedPaths puts the worst VIP first, and keeps each one's paths in their order.
func (x *Explanation) judgedPaths() []judgedPath {
	findings, healthy := map[Subject]Finding{}, map[Subject]bool{}
	for _, f := range slices.Backward(x.Findings) {
		if f.Severity == Error || f.Kind != DuplicateVIP && f.Kind != SuspectConfig {
			findings[f.Subject] = f // the most severe is first, and wins
		}
	}
	for _, h := range x.Healthy {
		healthy[h.Subject] = true
	}
	paths, harm := make([]judgedPath, len(x.Paths)), map[Subject]int{}
	for i, path := range x.Paths {
		f, ok := findings[path.Subject]
		if !ok && path.Datapath != "" {
			f = findings[Subject{Datapath: path.Datapath, DatapathKey: path.DatapathKey}]
		}
		paths[i] = judgedPath{path, f, healthy[path.Subject]}
		harm[path.vip()] = max(harm[path.vip()], severityOrder[Info]-severityOrder[cmp.Or(f.Severity, Info)])
	}
	slices.SortStableFunc(paths, func(a, b judgedPath) int { return harm[b.vip()] - harm[a.vip()] })
	return paths
}

// likeness is equal for the datapaths that treat a VIP alike. It leaves out
// what differs by datapath alone: cookies, keys, group ids and the hops.
func (p judgedPath) likeness() string {
	var logical, ways []string
	for _, flow := range p.LogicalFlows {
		_, rest, _ := strings.Cut(flow, ", ")
		logical = append(logical, rest)
	}
	for _, w := range p.Ways {
		ways = append(ways, w.Backend, string(w.Outcome), w.Reason)
	}
	texts := []string{p.String(), p.LoadBalancerUUID, string(p.finding.Kind), p.finding.Message, p.Northbound, p.Cookie, p.Punt, p.WantGroup, p.Trace}
	return fmt.Sprintf("%q %v %t %t", [][]string{texts, p.Kubernetes, logical, ways, p.MissingOn}, p.Backends, p.healthy, p.router)
}

// foldPaths shows the first of some paths for all.
func foldPaths(alike []judgedPath) layout.Path {
	p := alike[0]
	folded := layout.Path{Heading: layout.Heading{Tone: layout.Good, Label: "ok", Title: p.String()}, Layers: p.layers()}
	if p.finding.Kind != "" {
		folded.Tone, folded.Label = layout.ToneOf(p.finding.Severity), string(p.finding.Kind)
	} else if !p.healthy {
		folded.Tone, folded.Label = layout.Doubtful, "not verified"
	}
	for _, other := range alike {
		if other.Datapath != "" {
			folded.Datapaths = append(folded.Datapaths, other.Datapath)
		}
	}
	for _, w := range p.Ways {
		folded.Ways = append(folded.Ways, w.laidOut())
	}
	slices.SortStableFunc(folded.Ways, func(a, b layout.Way) int { return b.Tone.Harm() - a.Tone.Harm() })
	return folded
}

// toldByWay reports whether the finding lies beyond the VIP's own flows, where a way shows it.
func (p judgedPath) toldByWay() bool {
	return p.finding.Cause != "" && slices.ContainsFunc(p.Ways, func(w Way) bool { return strings.Contains(w.Reason, p.finding.Cause) })
}

func (p judgedPath) layers() (layers []layout.Field) {
	if p.toldByWay() {
		p.finding = Finding{}
	}
	add := func(name Layer, lines ...layout.Line) {
		if len(lines) > 0 {
			layers = append(layers, layout.Field{Name: string(name), Lines: lines, Broken: p.finding.Severity == Error && p.finding.Layer == name})
		}
	}
	texts := func(texts ...string) []layout.Line { return layout.NewField("", texts...).Lines }
	add("kubernetes", texts(p.Kubernetes...)...)
	add(Northbound, layout.Line{Text: strings.TrimSpace(p.LoadBalancer + " " + p.Northbound), Code: true})
	var logical []layout.Line
	for _, flow := range p.LogicalFlows {
		logical = append(logical, matchAndActions(flow, "action="))
	}
	if logical == nil && !p.unplaced {
		logical = texts("no logical flow")
	}
	add(Southbound, logical...)
	add(OpenFlow, p.installed()...)
	if len(p.Steps) > 0 {
		add("group", texts("want  "+cmp.Or(p.WantGroup, "none"), "have  "+cmp.Or(p.HaveGroup, "no group"))...)
		add("backends", texts(describeBuckets(p.Backends)...)...)
	}
	add("found", texts(p.finding.Message)...)
	if len(p.MissingOn) > 0 {
		add("elsewhere", layout.Line{Text: "one router away, these switches lack the VIP:", List: p.MissingOn})
	}
	add("trace", texts(p.Trace)...)
	if len(p.Steps) > 0 {
		layers = append(layers, layout.Field{Name: "tables", Lines: describeSteps(p.Steps), Detail: true})
	}
	return layers
}

func matchAndActions(flow, separator string) layout.Line {
	match, actions, _ := strings.Cut(flow, " "+separator)
	return layout.Line{Text: match, Code: true, Under: []layout.Line{{Text: separator + actions, Code: true}}}
}

var cookieText = map[string]string{
	"current": "its cookie belongs to a current logical flow",
	"stale":   "its cookie belongs to no logical flow: the flow is stale",
}

func (p Path) installed() (lines []layout.Line) {
	if p.Flow != "" {
		lines = append(lines, matchAndActions(p.Flow, "actions="))
	} else if len(p.Steps) > 0 {
		last := p.Steps[len(p.Steps)-1]
		lines = append(lines, layout.Line{Text: fmt.Sprintf("no flow matches in table %d (%s)", last.Table, last.Stage)})
	}
	if p.Cookie != "" {
		lines = append(lines, layout.Line{Text: cookieText[p.Cookie]})
	}
	if p.Punt != "" {
		lines = append(lines, layout.Line{Text: "punts with " + p.Punt})
	}
	return lines
}

// describeBuckets lists the backends that differ first.
func describeBuckets(backends []Backend) []string {
	var differing, equal []string
	for _, b := range backends {
		line := fmt.Sprintf("%-24s want %d, have %d", b.Backend, b.Want, b.Have)
		if b.LeftOut != "" {
			line += " (left out: " + b.LeftOut + ")"
		}
		switch {
		case b.Have < b.Want:
			differing = append(differing, line+"  missing")
		case b.Have > b.Want:
			differing = append(differing, line+"  extra")
		case b.LeftOut != "":
			differing = append(differing, line)
		default:
			equal = append(equal, line)
		}
	}
	return slices.Concat(differing, equal)
}

func describeSteps(steps []Step) (lines []layout.Line) {
	for _, step := range steps {
		flow := "no match"
		if at := strings.Index(step.Flow, "priority="); at >= 0 {
			flow = step.Flow[at:]
		}
		lines = append(lines, layout.Line{Text: fmt.Sprintf("%3d %-24s %s", step.Table, cmp.Or(step.Stage, "(subroutine)"), flow), Code: true})
	}
	return lines
}

var wayTones = map[WayOutcome]layout.Tone{WayDelivered: layout.Good, WayBroken: layout.Bad, WayDoubtful: layout.Doubtful}

func (w Way) laidOut() layout.Way {
	title := w.Backend
	if w.Pod != "" {
		title += " (pod " + w.Pod + ")"
	}
	hops := func(all []Hop) (hops []layout.Hop) {
		for _, h := range all {
			hops = append(hops, h.laidOut())
		}
		return hops
	}
	return layout.Way{
		Heading: layout.Heading{Tone: wayTones[w.Outcome], Label: string(w.Outcome), Title: title},
		Reason:  w.Reason, Request: hops(w.Request), Reply: hops(w.Reply),
	}
}
