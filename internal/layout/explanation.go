package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Explanation lays out each path layer by layer, then what to do and the log's
// lines. Unless verbose, datapaths that treat a VIP alike are shown once.
func Explanation(x *report.Explanation, verbose bool) *Document {
	paths, shown := judgedPaths(x), map[expect.Subject]report.Kind{}
	for _, p := range paths {
		shown[p.finding.Subject] = p.finding.Kind
	}
	inPath := func(f report.Finding) bool { return shown[f.Subject] == f.Kind }
	d := document(x.Report, slices.DeleteFunc(slices.Clone(x.Findings), inPath))
	remedied, _ := entriesOf(slices.DeleteFunc(slices.Clone(x.Findings), func(f report.Finding) bool {
		return !inPath(f) || f.Remedy.Text == ""
	}), 0)
	for i := range remedied {
		remedied[i].Fields = remedied[i].Advice() // its path has said the rest
	}
	d.Entries = slices.Concat(remedied, d.Entries)
	addAges(d.Entries[:len(remedied)], x.FlowUse)
	for _, alike := range GroupBy(paths, judgedPath.likeness) {
		together := len(alike)
		if verbose {
			together = 1
		}
		for some := range slices.Chunk(alike, together) {
			d.Paths = append(d.Paths, foldPaths(some))
		}
	}
	return d.rename(x.Hints.Names)
}

// A judgedPath has the finding that speaks for it, if any does.
type judgedPath struct {
	report.Path
	finding report.Finding
	healthy bool
}

// judgedPaths puts the worst VIP first, and keeps each one's paths in their order.
func judgedPaths(x *report.Explanation) []judgedPath {
	findings, healthy := map[expect.Subject]report.Finding{}, map[expect.Subject]bool{}
	for _, f := range slices.Backward(x.Findings) {
		aboutRowOnly := f.Kind == report.DuplicateVIP || f.Kind == report.SuspectConfig
		if f.IsError() || !aboutRowOnly {
			findings[f.Subject] = f // the most severe is first, and wins
		}
	}
	for _, h := range x.Healthy {
		healthy[h.Subject] = true
	}
	paths, harm := make([]judgedPath, len(x.Paths)), map[expect.Subject]int{}
	for i, path := range x.Paths {
		f, ok := findings[path.Subject]
		if !ok && path.Datapath != "" {
			f = findings[expect.Subject{Datapath: path.Datapath, DatapathKey: path.DatapathKey}]
		}
		paths[i] = judgedPath{path, f, healthy[path.Subject]}
		harm[path.Anywhere()] = max(harm[path.Anywhere()], report.Info.Compare(cmp.Or(f.Severity, report.Info)))
	}
	slices.SortStableFunc(paths, func(a, b judgedPath) int { return harm[b.Anywhere()] - harm[a.Anywhere()] })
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
	texts := []string{
		report.Name(p.Subject), p.LoadBalancerUUID, string(p.finding.Kind), p.finding.Message,
		p.Northbound, p.Cookie, p.Punt, p.WantGroup, p.Trace,
	}
	lists := [][]string{texts, p.Kubernetes, logical, ways, p.MissingOn}
	return fmt.Sprintf("%q %v %t %t", lists, p.Backends, p.healthy, p.Router)
}

// foldPaths shows the first of some paths for all.
func foldPaths(alike []judgedPath) Path {
	p := alike[0]
	folded := Path{Heading: Heading{Tone: Good, Label: "ok", Title: report.Name(p.Subject)}, Layers: p.layers()}
	if p.finding.Kind != "" {
		folded.Tone, folded.Label = ToneOf(p.finding.Severity), string(p.finding.Kind)
	} else if !p.healthy {
		folded.Tone, folded.Label = Doubtful, "not verified"
	}
	for _, other := range alike {
		if other.Datapath != "" {
			folded.Datapaths = append(folded.Datapaths, other.Datapath)
		}
	}
	for _, w := range p.Ways {
		folded.Ways = append(folded.Ways, Way{w})
	}
	slices.SortStableFunc(folded.Ways, func(a, b Way) int { return b.Heading().Tone.Harm() - a.Heading().Tone.Harm() })
	return folded
}

// toldByWay reports whether a way already prints the finding's cause, which the layers then need not repeat.
func (p judgedPath) toldByWay() bool {
	stops := func(w report.Way) bool { return w.Outcome != report.WayDelivered }
	foundOnAWay := p.finding.Check == report.ReplyLost.Row().FoundBy && p.finding.Cause != ""
	return foundOnAWay && slices.ContainsFunc(p.Ways, stops)
}

func (p judgedPath) layers() (layers []Field) {
	if p.toldByWay() {
		p.finding = report.Finding{}
	}
	add := func(name report.Layer, lines ...Line) {
		if len(lines) > 0 {
			broken := p.finding.IsError() && p.finding.Layer == name
			layers = append(layers, Field{Name: string(name), Lines: lines, Broken: broken})
		}
	}
	texts := func(texts ...string) []Line { return NewField("", texts...).Lines }
	add("kubernetes", texts(p.Kubernetes...)...)
	add(report.Northbound, Line{Text: strings.TrimSpace(p.LoadBalancer + " " + p.Northbound), Code: true})
	var logical []Line
	for _, flow := range p.LogicalFlows {
		logical = append(logical, matchAndActions(flow, "action="))
	}
	if logical == nil && !p.Unplaced {
		logical = texts("no logical flow")
	}
	add(report.Southbound, logical...)
	add(report.OpenFlow, p.installed()...)
	if len(p.Steps) > 0 {
		add("group", texts("want  "+cmp.Or(p.WantGroup, "none"), "have  "+cmp.Or(p.HaveGroup, "no group"))...)
		add("backends", texts(describeBuckets(p.Backends)...)...)
	}
	if p.finding.Layer == report.Gateway {
		add(report.Gateway, texts(p.finding.Message, p.finding.Flow)...)
	} else {
		add("found", texts(p.finding.Message)...)
	}
	if len(p.MissingOn) > 0 {
		add("elsewhere", Line{Text: "one router away, these switches lack the VIP:", List: p.MissingOn})
	}
	add("trace", texts(p.Trace)...)
	if len(p.Steps) > 0 {
		layers = append(layers, Field{Name: "tables", Lines: describeSteps(p.Steps), Detail: true})
	}
	return layers
}

func matchAndActions(flow, separator string) Line {
	match, actions, _ := strings.Cut(flow, " "+separator)
	return Line{Text: match, Code: true, Under: []Line{{Text: separator + actions, Code: true}}}
}

var cookieText = map[string]string{
	"current": "its cookie belongs to a current logical flow",
	"stale":   "its cookie belongs to no logical flow: the flow is stale",
}

func (p judgedPath) installed() (lines []Line) {
	if p.Flow != "" {
		lines = append(lines, matchAndActions(p.Flow, "actions="))
	} else if len(p.Steps) > 0 {
		last := p.Steps[len(p.Steps)-1]
		lines = append(lines, Line{Text: fmt.Sprintf("no flow matches in table %d (%s)", last.Table, last.Stage)})
	}
	if p.Cookie != "" {
		lines = append(lines, Line{Text: cookieText[p.Cookie]})
	}
	if p.Punt != "" {
		lines = append(lines, Line{Text: "punts with " + p.Punt})
	}
	return lines
}

// describeBuckets lists the backends that differ first.
func describeBuckets(backends []report.Backend) []string {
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

func describeSteps(steps []report.Step) (lines []Line) {
	for _, step := range steps {
		flow := "no match"
		if at := strings.Index(step.Flow, "priority="); at >= 0 {
			flow = step.Flow[at:]
		}
		stage := cmp.Or(step.Stage, "(subroutine)")
		lines = append(lines, Line{Text: fmt.Sprintf("%3d %-24s %s", step.Table, stage, flow), Code: true})
	}
	return lines
}
