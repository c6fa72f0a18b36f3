// Package render writes reports in the command's formats.
package render

import (
	"fmt"
	"io"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/layout"
)

// Formats are the values of -o. The first is the default.
var Formats = []string{"text", "json", "junit", "markdown", "html"}

// MediaTypes has each format's.
var MediaTypes = map[string]string{
	"text": "text/plain; charset=utf-8", "json": "application/json", "junit": "application/xml",
	"markdown": "text/markdown; charset=utf-8", "html": "text/html; charset=utf-8",
}

type value interface {
	WriteText(w io.Writer, options diff.TextOptions) error
}

// A Report is any of the library's.
type Report struct {
	Verdict diff.Verdict

	value value
	junit func() testSuite
}

// Node takes the report of check or audit.
func Node(r *diff.Report) Report {
	return Report{r.Verdict, r, func() testSuite { return reportSuite(r) }}
}

// Explanation takes the report of explain.
func Explanation(x *diff.Explanation) Report {
	return Report{x.Verdict, x, func() testSuite { return reportSuite(x.Report) }}
}

// Cluster takes the report of cluster.
func Cluster(r *ovnverify.ClusterReport) Report {
	return Report{r.Verdict, r, func() testSuite { return clusterSuite(r) }}
}

// Options say how to write a report. Only text has a colour and a width.
type Options struct {
	Format string
	layout.TextOptions
	Run Run
}

// Write writes r in one of the Formats.
func (r Report) Write(w io.Writer, o Options) error {
	switch o.Format {
	case "json":
		return writeJSON(w, r.value)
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
	d := layout.Of(func(w io.Writer) error { return r.value.WriteText(w, diff.TextOptions{Verbose: o.Verbose}) })
	o.Run.complete(d)
	return d
}
