package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ovnverify/ovnverify/diff"
)

// An output is the value of -o, with --verbose.
type output struct {
	format  string
	allowed []string
	verbose bool
}

func addOutput(cmd *cobra.Command, formats ...string) *output {
	o := &output{format: formats[0], allowed: formats}
	cmd.Flags().VarP(o, "output", "o", "report format: "+strings.Join(formats, ", "))
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "fold nothing in the text")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if !slices.Contains(o.allowed, format) {
		return fmt.Errorf("choose one of %s", strings.Join(o.allowed, ", "))
	}
	o.format = format
	return nil
}

// A document is any of the library's reports.
type document interface {
	WriteText(w io.Writer, options diff.TextOptions) error
}

func (a *app) print(o *output, d document, verdict diff.Verdict, junit func() testSuite) (err error) {
	a.progress.clear()
	a.conclude(verdict)
	switch o.format {
	case "json":
		err = writeJSON(a.stdout, d)
	case "junit":
		err = junit().write(a.stdout)
	default:
		err = d.WriteText(a.stdout, diff.TextOptions{Color: isTerminal(a.stdout) && os.Getenv("NO_COLOR") == "", Verbose: o.verbose})
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

// writeJSON also escapes the invisible characters that JSON allows, since some
// of them command a terminal.
func writeJSON(w io.Writer, d document) error {
	var text, escaped bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(d); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r < unicode.MaxASCII || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// A progressLine is rewritten in place on a terminal, and silent elsewhere.
type progressLine struct {
	terminal io.Writer
	shown    bool
}

func newProgressLine(w io.Writer) progressLine {
	if !isTerminal(w) {
		w = io.Discard
	}
	return progressLine{terminal: w}
}

func (p *progressLine) show(text string) {
	p.shown = true
	fmt.Fprint(p.terminal, "\r\x1b[K"+text)
}

func (p *progressLine) clear() {
	if p.shown {
		p.show("")
		p.shown = false
	}
}
