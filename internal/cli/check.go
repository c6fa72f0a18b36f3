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
		Use:   "check [TARGET]",
		Short: "Verify one node, or one Service on it",
		Long:  "Check verifies every VIP of one node, or only those of a target.\n\n" + targetHelp,
		Example: `  ovnverify check                               # on the node itself
  ovnverify check demo/postgres --node worker1
  ovnverify check --pod demo/client-7d4b9       # on the node that runs this client
  ovnverify check --from sosreport.tar.xz
  ovnverify check --exec 'ssh node1 sudo'`,
		Args: optionalTarget, ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	f.addQuestion(cmd)
	cmd.Flags().BoolVar(&f.All, "all", false, "list healthy VIPs too")
	f.addBaseline(cmd)
	o := addOutput(cmd)
	o.addForScripts()
	f.addConntrack(cmd)
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.setTarget(args); err != nil {
			return err
		}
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
