package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Compare all of one node's flows with the southbound database",
		Long: `Audit looks for lost, stale and foreign flows of every kind: those of ACLs,
routes, NAT rules, ports and tunnels. It compares matches and, of actions,
only whether packets go on.`,
		Example: `  ovnverify audit
  ovnverify audit --from capture.tar.gz`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	f.addBaseline(cmd)
	o := addOutput(cmd)
	o.addForScripts()
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := ovnverify.Audit(cmd.Context(), f.Config)
		if report == nil {
			return err
		}
		return cmp.Or(a.print(o, render.Node(report)), interruption(err))
	}
	return cmd
}

func (f *nodeFlags) addAudit(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Audit, "audit", false, "also compare all flows with the southbound database, as audit does")
}
