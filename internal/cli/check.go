package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify one node",
		Example: `  ovnverify check
  ovnverify check --service demo/postgres
  ovnverify check --pod demo/client-7d4b9
  ovnverify check --from sosreport.tar.xz
  ovnverify check --exec 'ssh node1 sudo'`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	f.addQuestion(cmd)
	cmd.Flags().BoolVar(&f.All, "all", false, "list healthy VIPs too")
	f.addBaseline(cmd)
	o := addOutput(cmd)
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := ovnverify.Check(cmd.Context(), f.Config)
		if report == nil {
			return err
		}
		return cmp.Or(a.print(o, render.Node(report)), interruption(err))
	}
	return cmd
}

// interruption takes the error that came beside a report. Unless the user
// ended the run, the report's note and its verdict say all that there is to say.
func interruption(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// warnIfCutShort stands in for that note where no report is printed.
func (a *app) warnIfCutShort(err error) error {
	if err != nil && interruption(err) == nil {
		a.complain(err)
	}
	return interruption(err)
}
