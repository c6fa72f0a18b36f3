package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// In JUnit's terms a broken VIP is a failure, and what could not be judged is
// an error: a skipped test would show as green.
type testSuite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Cases    []testCase `xml:"testcase"`

	named map[string]int // how often each name was asked for
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *problem `xml:"failure"`
	Error   *problem `xml:"error"`
	Output  string   `xml:"system-out,omitempty"`
}

type problem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

func (s *testSuite) add(class, name string, verdict diff.Verdict, p problem) {
	p.Message = plaintext.Line(p.Message)
	c := testCase{Class: plaintext.Line(class), Name: s.uniqueName(plaintext.Line(name))}
	switch verdict {
	case diff.OK:
		c.Output = p.Message
	case diff.Broken:
		c.Failure, s.Failures = &p, s.Failures+1
	default:
		c.Error, s.Errors = &p, s.Errors+1
	}
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
}

// uniqueName numbers a name from its second use on, since Prow takes cases of
// one name for tries of one test, and a failure among them for a flake. Errors
// come first in a report, so they keep the name that the VIP has when healthy.
func (s *testSuite) uniqueName(name string) string {
	if s.named == nil {
		s.named = map[string]int{}
	}
	s.named[name]++
	if uses := s.named[name]; uses > 1 {
		return s.uniqueName(fmt.Sprintf("%s (%d)", name, uses))
	}
	return name
}

func caseName(s diff.Subject) string {
	if s.Datapath == "" {
		return cmp.Or(s.String(), "node")
	}
	return strings.TrimSpace(s.String() + " on " + s.Datapath)
}

func reportSuite(r *diff.Report) testSuite {
	s := testSuite{Name: "ovnverify"}
	class := cmp.Or(r.Chassis, "node")
	for _, f := range r.Findings {
		verdict := diff.OK
		switch {
		case f.Severity == diff.Error:
			verdict = diff.Broken
		case f.Kind == diff.Unverified, f.Kind == diff.Converging && r.Verdict == diff.Unknown:
			verdict = diff.Unknown
		}
		s.add(class, strings.TrimSpace(caseName(f.Subject)+" "+f.Stage), verdict, problem{string(f.Kind), string(f.Kind) + ": " + f.Message, detail(f)})
	}
	for _, f := range r.Known {
		s.add(class, strings.TrimSpace(caseName(f.Subject)+" "+f.Stage), diff.OK, problem{Message: fmt.Sprintf("known: %s: %s", f.Kind, f.Message)})
	}
	for _, h := range r.Healthy {
		s.add(class, caseName(h.Subject), diff.OK, problem{})
	}
	if r.Audit != nil && r.Verdict == diff.OK {
		s.add(class, "audit", diff.OK, problem{Message: r.Audit.String()})
	}
	if onlyAudited := r.Audit != nil && r.Summary.VIPs == 0; r.Verdict == diff.OK && !onlyAudited {
		s.add(class, "node", diff.OK, problem{Message: plaintext.Count(r.Summary.VIPs-r.Summary.Known, "VIP") + " verified"})
	}
	return s
}

func detail(f diff.Finding) string {
	lines := []string{"want: " + strings.Join(f.Want, " "), "have: " + strings.Join(f.Have, " "), "layer: " + string(f.Layer), "fix: " + f.Remedy}
	for i, line := range lines {
		lines[i] = plaintext.Line(line)
	}
	return strings.Join(lines, "\n")
}

func clusterSuite(r *ovnverify.ClusterReport) testSuite {
	s := testSuite{Name: "ovnverify"}
	lines := map[string][]string{}
	list := func(prefix string, findings []ovnverify.ClusterFinding) {
		for _, f := range findings {
			line := plaintext.Line(fmt.Sprintf("%s%s: %s: %s", prefix, f.Subject, f.Kind, f.Message))
			for _, node := range f.Nodes {
				lines[node] = append(lines[node], line)
			}
		}
	}
	list("", r.Findings)
	list("known: ", r.Known)
	for _, n := range r.Nodes {
		message := cmp.Or(n.Error, string(n.Verdict))
		if n.Verdict == diff.OK {
			message = strings.Join(append([]string{message}, lines[n.Name]...), "; ") // a case that passes has no detail
		}
		s.add("cluster", n.Name, n.Verdict, problem{string(n.Verdict), message, strings.Join(lines[n.Name], "\n")})
	}
	return s
}

func (s testSuite) write(w io.Writer) error {
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   testSuite
	}{Suite: s}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
