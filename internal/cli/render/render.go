// Package render writes reports in the command's formats.
package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Formats are the values of -o. The first is the default.
var Formats = []string{"text", "json", "junit", "markdown", "html"}

// MediaTypes has each format's.
var MediaTypes = map[string]string{
	"text": "text/plain; charset=utf-8", "json": "application/json", "junit": "application/xml",
	"markdown": "text/markdown; charset=utf-8", "html": "text/html; charset=utf-8",
}

// A Report is any of the library's.
type Report struct {
	Verdict diff.Verdict
	// Warns is set if it has a warning.
	Warns bool

	json   func(io.Writer) error
	junit  func() testSuite
	layOut func(verbose bool) *layout.Document
}

func isWarning(f diff.Finding) bool { return f.Severity == diff.Warning }

// Node takes the report of check or audit.
func Node(r *diff.Report) Report {
	return Report{
		Verdict: r.Verdict, Warns: slices.ContainsFunc(r.Findings, isWarning),
		json:   func(w io.Writer) error { return writeJSON(w, r) },
		junit:  func() testSuite { return reportSuite(r) },
		layOut: func(bool) *layout.Document { return layout.Report(hook.Convert[*report.Report](r)) },
	}
}

// Explanation takes the report of explain.
func Explanation(x *diff.Explanation) Report {
	return Report{
		Verdict: x.Verdict,
		json:    func(w io.Writer) error { return writeJSON(w, x) },
		junit:   func() testSuite { return reportSuite(x.Report) },
		layOut: func(verbose bool) *layout.Document {
			return layout.Explanation(hook.Convert[*report.Explanation](x), verbose)
		},
	}
}

// Cluster takes the report of cluster.
func Cluster(r *ovnverify.ClusterReport) Report {
	return Report{
		Verdict: r.Verdict,
		Warns:   slices.ContainsFunc(r.Findings, func(f ovnverify.ClusterFinding) bool { return isWarning(f.Finding) }),
		json:    func(w io.Writer) error { return writeJSON(w, r) },
		junit:   func() testSuite { return clusterSuite(r) },
		layOut: func(verbose bool) *layout.Document {
			return layout.Cluster(hook.Convert[*report.Cluster](r), verbose)
		},
	}
}

// Options say how to write a report. Only text has a colour and a width.
type Options struct {
	Format string
	layout.TextOptions
	// AllWarnings keeps those about other Services from being summed up.
	AllWarnings bool
	Run         Run
}

// Write writes r in one of the Formats.
func (r Report) Write(w io.Writer, o Options) error {
	switch o.Format {
	case "json":
		return r.json(w)
	case "junit":
		return r.junit().write(w)
	case "text":
		return r.document(o).WriteText(w, o.TextOptions)
	case "markdown":
		return writeMarkdown(w, r.document(o), o.Verbose)
	case "html":
		return writeHTML(w, r.document(o))
	}
	return fmt.Errorf("no format is named %q", o.Format)
}

func (r Report) document(o Options) *layout.Document {
	d := r.layOut(o.Verbose)
	if !o.Verbose && !o.AllWarnings && o.Format != "html" { // a page holds all
		d.SetWarningsAside(o.Run.value("pod") != "")
	}
	o.Run.complete(d, o.Verbose)
	return d
}
