package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ovnverify/ovnverify/internal/cli/render"
)

// An output is the value of -o, with --verbose.
type output struct {
	format  string
	formats []string
	verbose bool
	cmd     *cobra.Command

	quiet, failOnWarnings bool
}

func addOutput(cmd *cobra.Command) *output { return addOutputOf(cmd, render.Formats) }

// addOutputOf takes the formats to choose from, the default first.
func addOutputOf(cmd *cobra.Command, formats []string) *output {
	o := &output{format: formats[0], formats: formats, cmd: cmd}
	cmd.Flags().VarP(o, "output", "o", "report format: "+strings.Join(formats, ", "))
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "show everything that is otherwise summed up or left out")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return o
}

// addForScripts adds what a test suite needs.
func (o *output) addForScripts() {
	o.cmd.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "print nothing if the exit status is 0")
	o.cmd.Flags().BoolVar(&o.failOnWarnings, "fail-on-warnings", false, "exit 1 in place of 0 if there is a warning")
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return fmt.Errorf("choose one of %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

func (a *app) print(o *output, report render.Report) error {
	a.progress.clear()
	a.conclude(report.Verdict)
	if a.status == exitOK && o.failOnWarnings && report.Warns {
		a.status = exitBroken
	}
	if a.status == exitOK && o.quiet {
		return nil
	}
	options := render.Options{Format: o.format, Run: a.describe(o.cmd)}
	options.Verbose = o.verbose
	options.AllWarnings = o.failOnWarnings
	if f, ok := a.stdout.(*os.File); ok && isTerminal(f) {
		options.Color = os.Getenv("NO_COLOR") == ""
		options.Width, _, _ = term.GetSize(int(f.Fd())) // without a width, nothing is wrapped
	}
	if err := report.Write(a.stdout, options); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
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
