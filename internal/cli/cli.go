// Package cli parses the command line, calls the library and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/version"
)

// The exit statuses.
const (
	exitOK       = 0
	exitBroken   = 1
	exitCouldNot = 2
	exitUnknown  = 3
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx, programName(os.Args[0]), os.Args[1:], os.Stdout, os.Stderr)
}

// An app is one run of the command.
type app struct {
	// program starts each command that help or a report suggests.
	program        []string
	stdout, stderr io.Writer
	status         int
	progress       progressLine
}

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return run(ctx, []string{"ovnverify"}, args, stdout, stderr)
}

func run(ctx context.Context, program, args []string, stdout, stderr io.Writer) int {
	a := &app{program: program, stdout: stdout, stderr: stderr, progress: newProgressLine(stderr)}
	root := &cobra.Command{
		Use:   "ovnverify",
		Short: "Find out whether an OVN Service works, and where its packets stop",
		Long: `ovnverify says whether a Service really works on OVN, where its packets stop,
and what cures that. It only reads, and sends no packet.

Exit status: 0 ok, 1 broken, 2 could not run, 3 unknown (evidence is missing).`,
		Example: `  ovnverify demo                                   # a report, without a cluster
  ovnverify trace demo/client-7d4b9 demo/postgres  # why can this pod not reach that Service?
  ovnverify check --node worker1                   # does every Service work on this node?
  ovnverify cluster                                # which nodes are broken?`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Exit 0 means "verified", which a bare or mistyped command has not.
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.status = exitCouldNot
			cmd.SetOut(stderr)
			return cmd.Help()
		},
	}
	root.AddCommand(a.traceCommand())
	root.AddCommand(a.checkCommand(), a.explainCommand(), a.auditCommand(), a.captureCommand(), a.watchCommand(), a.clusterCommand(), a.demoCommand())
	root.AddCommand(versionCommand())
	rename(root, strings.Join(program, " "))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	refuseUnknownTopics(root)
	refuseRepeats(root)
	groupFlags(root)

	cmd, err := root.ExecuteContextC(ctx)
	a.progress.clear()
	if err == nil {
		return a.status
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	a.complain(a.explainNamespace(cmd, err))
	return exitCouldNot
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().DisplayName(), "version", cmd.Root().Version)
			return err
		},
	}
}

// rename makes usage lines and examples start with name.
func rename(root *cobra.Command, name string) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		cmd.Example = strings.ReplaceAll(cmd.Example, " ovnverify ", " "+name+" ")
	}
}

func (a *app) complain(err error) {
	a.progress.clear()
	fmt.Fprintln(a.stderr, "ovnverify:", plaintext.Line(strings.Join(strings.Fields(err.Error()), " ")))
}

// refuseUnknownTopics mends cobra's own commands, which exit 0 on a mistyped argument.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = arguments("a shell: bash, zsh, fish or powershell")
		}
	}
}

func (a *app) conclude(verdict diff.Verdict) {
	switch verdict {
	case diff.OK:
		a.status = exitOK
	case diff.Broken:
		a.status = exitBroken
	default:
		a.status = exitUnknown
	}
}

// arguments requires exactly the named ones.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s needs %s; see \"%s --help\"", cmd.Name(), names[len(args)], cmd.CommandPath())
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q; see \"%s --help\"", args[len(names)], cmd.CommandPath())
		}
		return nil
	}
}
