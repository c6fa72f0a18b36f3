package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ovnverify/ovnverify/internal/cli/demo"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Check a built-in capture of a node with a stale reject flow",
		Long: `Demo checks a built-in capture of a node with a stale reject flow. The commands
that its report suggests read the same capture, so they need no cluster either.`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := demo.Check(cmd.Context())
		if err != nil {
			return err
		}
		err = a.print(o, render.Node(report))
		a.status = exitOK // the fault is the point
		return err
	}
	cmd.AddCommand(a.onDemo(a.explainCommand()), a.onDemo(a.auditCommand()), a.onDemo(a.captureCommand()))
	cmd.AddCommand(a.onDemo(a.traceCommand()))
	return cmd
}

// onDemo makes cmd read the built-in capture, and takes away its ways to any other node.
func (a *app) onDemo(cmd *cobra.Command) *cobra.Command {
	original := *cmd
	all := original.Flags()
	cmd.ResetFlags()
	all.VisitAll(func(flag *pflag.Flag) {
		if slices.Contains([]string{"output", "verbose", "force", "protocol"}, flag.Name) {
			cmd.Flags().AddFlag(flag)
		}
	})
	cmd.Example, cmd.PreRunE = "", nil
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.CreateTemp("", "ovnverify-demo-*.tar.gz")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		err = errors.Join(demo.Write(file), file.Close(), all.Set("from", file.Name()), all.Set("kubernetes", "false"), original.PreRunE(&original, args))
		if err != nil {
			return err
		}
		err = original.RunE(cmd, args)
		a.status = exitOK
		return err
	}
	return cmd
}
