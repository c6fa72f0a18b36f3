package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

// The arguments that name a connection.
const (
	clientArgument = "a client, such as a pod as namespace/name"
	targetArgument = "a target, such as a Service as namespace/name, or ADDRESS:PORT"
)

func (a *app) traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace CLIENT TARGET",
		Short: "Follow one client's connection across nodes, to each backend and back",
		Long: `Trace says whether a client can reach a target, and if not, where the packet
stops and why. It evaluates the flows of each node on the way, and sends nothing.

CLIENT is a pod, as NS/NAME or its address; a node's own host, as node/NAME; or
a logical port's name or id. Any other address is a client outside, which enters
at the node that has the target's address, or at --node.

TARGET is a Service, as NS/NAME[:PORT] or its DNS name; a pod, as NS/NAME:PORT;
or any ADDRESS:PORT.

Exit status: 0 delivered, 1 broken, denied or without backends, 2 could not run,
3 unknown.`,
		Example: `  ovnverify trace demo/client-7d4b9 demo/postgres
  ovnverify trace demo/client-7d4b9 172.30.0.10:53 --protocol udp
  ovnverify trace 192.0.2.7 172.18.0.2:30080   # a NodePort, from outside
  ovnverify trace demo/client-7d4b9 demo/postgres --from support-bundle`,
		Args: arguments(clientArgument, targetArgument), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	f.addProtocol(cmd)
	o := addOutputOf(cmd, render.TraceFormats)
	cmd.Flags().Lookup("verbose").Usage = "draw the way to every backend"
	cmd.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "print nothing if the exit status is 0")
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.Flags().Lookup("node").Usage = "`name` of the node where the client is, or where one from outside enters"
	cmd.Flags().Lookup("pod").Hidden = true // the client says that
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := ovnverify.Trace(cmd.Context(), f.Config, args[0], args[1])
		if t == nil {
			return err
		}
		return cmp.Or(a.print(o, render.Trace(t)), interruption(err))
	}
	return cmd
}

func (f *nodeFlags) addProtocol(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Protocol, "protocol", "",
		"the target's `protocol`: tcp, udp or sctp (default: the Service's, or tcp)")
	protocols := cobra.FixedCompletions([]string{"tcp", "udp", "sctp"}, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("protocol", protocols) // the flag exists
}
