package diff

import (
	"io"

	"github.com/ovnverify/ovnverify/internal/layout"
)

// TextOptions change how a report or an explanation is written.
type TextOptions struct {
	// Color uses a terminal's colours.
	Color bool
	// Verbose folds no list, and makes an explanation show every table.
	Verbose bool
}

func (o TextOptions) internal() layout.TextOptions {
	return layout.TextOptions{Color: o.Color, Verbose: o.Verbose}
}

// String returns the text report, without colour.
func (r *Report) String() string { return layout.Report(r.internal()).String() }

// WriteText writes the report for a person: the verdict, then each cause with
// what it touches and what to do, the worst first. The wording may change from
// release to release; programs should read the fields or the JSON.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	return layout.Report(r.internal()).WriteText(w, options.internal())
}

// String returns the explanation as text, without colour.
func (x *Explanation) String() string { return layout.Explanation(x.internal(), false).String() }

// WriteText writes each path layer by layer, with ">>" at the first layer
// that diverges, then what to do and the log's lines.
func (x *Explanation) WriteText(w io.Writer, options TextOptions) error {
	return layout.Explanation(x.internal(), options.Verbose).WriteText(w, options.internal())
}
