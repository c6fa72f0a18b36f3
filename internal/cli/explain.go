package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TARGET",
		Short: "Show one Service, VIP, load balancer or backend, layer by layer",
		Long:  "Explain shows a target in each layer, and marks the first that is wrong.\n\n" + targetHelp,
		Example: `  ovnverify explain demo/postgres
  ovnverify explain demo/postgres:5432 --pod demo/client-7d4b9
  ovnverify explain 172.30.240.216:5432 --from capture.tar.gz`,
		Args: arguments("a Service as namespace/name, a VIP or a load balancer"), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	o := addOutput(cmd)
	cmd.Flags().Lookup("verbose").Usage = "show each table on the packet's way, and sum nothing up"
	cmd.Flags().BoolVar(&f.Trace, "trace", false, "get a second opinion from ofproto/trace")
	f.addConntrack(cmd)
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		x, err := ovnverify.Explain(cmd.Context(), f.Config, args[0])
		if x == nil {
			return err
		}
		return cmp.Or(a.print(o, render.Explanation(x)), interruption(err))
	}
	return cmd
}
