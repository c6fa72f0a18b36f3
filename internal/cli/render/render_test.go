package render

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func write(t *testing.T, r Report, o Options) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, r.Write(&out, o))
	return out.String()
}

func withRemedy(public diff.Finding, remedy report.Remedy) diff.Finding {
	f := hook.Convert[report.Finding](public)
	f.Remedy = remedy
	return hook.Convert[diff.Finding](f)
}

// reportsNamed has one report of each type, with name wherever a database, a cluster or a user supplies the text.
func reportsNamed(name string) map[string]Report {
	subject := diff.Subject{Service: name, LoadBalancer: name, Protocol: "tcp", VIP: "10.0.0.1:80", Datapath: name}
	fault := diff.Finding{
		Kind: diff.Punted, Severity: diff.Error, Layer: diff.OpenFlow, Subject: subject,
		Want: []string{name}, Message: name, Cause: "since " + name,
	}
	fault = withRemedy(fault, report.RestartController)
	warning, second, empty := fault, fault, fault
	warning.Kind, warning.Severity, warning.VIP, warning.Remedy = diff.SuspectConfig, diff.Warning, name, name
	second.VIP, second.Message = "10.0.0.2:80", "also "+name
	empty.Kind, empty.Severity, empty.VIP = diff.NoBackends, diff.Info, "10.0.0.3:80"
	empty.Cause = "the pod " + name
	audited := diff.Finding{
		Kind: diff.StaleFlow, Severity: diff.Error, Subject: diff.Subject{Datapath: name}, Stage: name, Owner: name, Message: "audited: " + name,
		Differences: []string{name, "then " + name}, Flow: name, LogicalFlow: "logical " + name,
	}
	audited = withRemedy(audited, report.NarrowACL(name, ""))
	aside := diff.Finding{Kind: diff.BackendUnreachable, Severity: diff.Info, Message: name}
	node := &diff.Report{
		Log: []string{name}, Known: []diff.Finding{fault}, Cleared: []diff.Finding{audited},
		Verdict: diff.Broken, Chassis: name, Host: name, Via: name + "/" + name, Platform: "ovn-kubernetes", Versions: diff.Versions{OVN: name},
		Findings: []diff.Finding{fault, second, audited, warning, empty, aside}, Healthy: []diff.Healthy{{Subject: subject, Backends: []string{name}}}, Notes: []string{name},
	}
	hops := []diff.Hop{{Kind: diff.PortHop, Name: name}, {Kind: diff.RouterHop, Name: name, EndsIn: name}}
	x := &diff.Explanation{Report: node, Target: name, Log: []string{name}, Paths: []diff.Path{{
		Subject: subject, Northbound: name, LogicalFlows: []string{name + " action=" + name}, Flow: name + " actions=" + name, Trace: name,
		Steps: []diff.Step{{Stage: name}}, MissingOn: []string{name}, Kubernetes: []string{name},
		Ways: []diff.Way{{Backend: name, Pod: name, Outcome: diff.WayBroken, Reason: name, Request: hops, Reply: hops}},
	}}}
	cluster := &ovnverify.ClusterReport{
		Verdict: diff.Broken, Findings: []ovnverify.ClusterFinding{{Finding: fault, VIPs: []string{name}, Nodes: []string{name}}},
		Agreement: &ovnverify.Agreement{Odd: []string{name}},
		Known:     []ovnverify.ClusterFinding{{Finding: fault, VIPs: []string{name}, Nodes: []string{name}}},
		Cleared:   []ovnverify.ClusterFinding{{Finding: audited, Nodes: []string{name}}},
		Nodes:     []ovnverify.NodeResult{{Name: name, Verdict: diff.Broken, Notes: []string{name}, Log: []string{name}}, {Name: name + "2", Verdict: diff.Unknown, Error: name}},
	}
	return map[string]Report{"check": Node(node), "explain": Explanation(x), "cluster": Cluster(cluster)}
}

var hostileNames = []string{
	`<script>alert(1)</script>`, `"><img src=x onerror=alert(1)>`, `</title></style></pre>-->`, `]]><a>&amp;&lt;`, `{{.}}`,
	`a|b`, `a\|b\`, "`", "a``b```c`", "\n```\n# heading", "[link](https://example.com)", "![](//example.com/a.png)", "www.example.com", "a@example.com",
	"**bold**_it_~~del~~", "# heading", "> quote", "- item", "+ item", "1. item", "2) item", "---", "===", "[ ] task", "[a]: b", "    indented",
	"a\x1b[2J\r\n\x00\u009b\u202e\u2028b", "$(reboot);'x'",
}

var (
	tags      = regexp.MustCompile(`<[^>]*>`)
	tagNames  = regexp.MustCompile(`</?[a-zA-Z!][a-zA-Z0-9]*`)
	invisible = regexp.MustCompile("[\x00-\x09\x0b-\x1f\u007f-\u009f\u202e\u2028]")
)

// read returns a page's elements and its text, with any white space as one blank.
func read(page string) (elements []string, text string) {
	page = strings.NewReplacer("<code>", "", "</code>", "").Replace(page)
	return tagNames.FindAllString(page, -1), strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page, ""))), " ")
}

func asGitHubWould(t *testing.T, markdown string) string {
	t.Helper()
	var page strings.Builder
	converter := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	require.NoError(t, converter.Convert([]byte(markdown), &page))
	return page.String()
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	t.Run("folded", func(t *testing.T) { namesStayText(t, false) })
	t.Run("verbose", func(t *testing.T) { namesStayText(t, true) })
}

func namesStayText(t *testing.T, verbose bool) {
	const plain = "plainname"
	for _, name := range hostileNames {
		for command, report := range reportsNamed(name) {
			in := func(format string, r Report, name string) string {
				o := Options{Format: format, Run: Run{Program: []string{"ovnverify"}, Command: command, Flags: []Flag{{Name: "context", Value: name}}}}
				o.Verbose = verbose
				out := write(t, r, o)
				assert.NotRegexp(t, invisible, out, "%q in %s of %s", name, format, command)
				return out
			}
			usual, shown := reportsNamed(plain)[command], strings.Join(strings.Fields(plaintext.Line(name)), " ")

			assert.Equal(t, strings.Count(in("text", usual, plain), "\n"), strings.Count(in("text", report, name), "\n"), "%q adds lines", name)
			assert.NoError(t, xml.Unmarshal([]byte(in("junit", report, name)), new(struct{})))
			var back struct{ Findings []diff.Finding }
			require.NoError(t, json.Unmarshal([]byte(in("json", report, name)), &back))
			assert.Equal(t, name, back.Findings[0].Message)

			for _, pages := range [][2]string{
				{in("html", usual, plain), in("html", report, name)},
				{asGitHubWould(t, in("markdown", usual, plain)), asGitHubWould(t, in("markdown", report, name))},
			} {
				want, _ := read(pages[0])
				have, text := read(pages[1])
				assert.Equal(t, want, have, "%q changes the page of %s:\n%s", name, command, pages[1])
				assert.Contains(t, text, "on "+shown, command)
			}
		}
	}
}

// A tracker makes mentions, links and emoji of these outside code spans, whatever is escaped.
func TestMarkdownKeepsTrackersOff(t *testing.T) {
	assert.Equal(t, "ask `@ops` about `#12` (`fd00:100::1`), twice.", prose("ask @ops about #12 (fd00:100::1), twice."))
	assert.Equal(t, "if (`ip4.dst == {1.2.3.4}`) `=>` (`drop;`) is `a/b`, `c/d`", prose("if (ip4.dst == {1.2.3.4}) => (drop;) is a/b, c/d"))
}

func TestPageStandsAlone(t *testing.T) {
	for command, report := range reportsNamed("name") {
		page := write(t, report, Options{Format: "html"})
		assert.NotRegexp(t, `<script|<link|<img|src=|url\(|@import|href="[^#]|ZgotmplZ`, page, command)
		assert.Contains(t, page, "prefers-color-scheme: dark")
	}
	page := write(t, reportsNamed("name")["explain"], Options{Format: "html"})
	assert.Contains(t, page, `<li class="break"><span class="layer">openflow<`)
	assert.Contains(t, page, `class="hop router ends"`)
}

func TestNodesThatAreAlikeShareARow(t *testing.T) {
	r := &ovnverify.ClusterReport{Verdict: diff.Broken}
	fault := ovnverify.ClusterFinding{Finding: diff.Finding{Kind: diff.Punted, Severity: diff.Error, Subject: diff.Subject{Service: "demo/web"}}}
	for i := range 200 {
		n := ovnverify.NodeResult{Name: fmt.Sprintf("worker-%03d", i), Verdict: diff.OK}
		if i%10 == 0 {
			n.Verdict, fault.Nodes = diff.Broken, append(fault.Nodes, n.Name)
		}
		r.Nodes = append(r.Nodes, n)
	}
	r.Findings = append(r.Findings, fault)
	_, matrix, _ := strings.Cut(write(t, Cluster(r), Options{Format: "html"}), `<table class="matrix">`)
	matrix, _, _ = strings.Cut(matrix, "</table>")
	assert.Equal(t, 3, strings.Count(matrix, "<tr>"))
	assert.Regexp(t, `(?s)and 19 more.*hit bad">1<.*and 179 more.*worker-199`, matrix)
	assert.Contains(t, write(t, Cluster(r), Options{Format: "markdown"}), "\n- 8 more broken: worker-120, ")
}
