package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// nodeFlags fill a Config.
type nodeFlags struct {
	ovnverify.Config
	exec, baseline string
	kubernetes     bool
}

// nodeFlags returns flags whose Config is ready when cmd runs.
func (a *app) nodeFlags(cmd *cobra.Command) *nodeFlags {
	f := &nodeFlags{}
	limit := ovnverify.DefaultSettle
	f.Waiting = func(reason string) {
		limit = ovnverify.DefaultGatewaySettle
		a.progress.clear()
		fmt.Fprintln(a.stderr, "ovnverify: waiting:", reason)
	}
	f.Settling = func(mismatches int, waited time.Duration) {
		a.progress.show(fmt.Sprintf("waiting for %s to settle (%s of %s)",
			plaintext.Count(mismatches, "difference"), waited.Round(time.Second), cmp.Or(f.Settle, limit)))
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return f.complete(cmd) }
	return f
}

// addLive adds what every command that reads a live node takes.
func (f *nodeFlags) addLive(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.NB, "nb", "", "northbound database `address`: unix:PATH, tcp:HOST:PORT, ssl:HOST:PORT or a list")
	flags.StringVar(&f.SB, "sb", "", "southbound database `address`")
	flags.StringVar(&f.OVS, "ovs", "", "`address` of the node's Open_vSwitch database")
	flags.StringVar(&f.Bridge, "bridge", "", "integration bridge's `name` (default: ovn-controller's)")
	flags.StringVarP(&f.TLS.PrivateKey, "private-key", "p", "", "`file` with the TLS private key")
	flags.StringVarP(&f.TLS.Certificate, "certificate", "c", "", "`file` with the TLS certificate")
	flags.StringVarP(&f.TLS.CACert, "ca-cert", "C", "", "`file` with the CA certificate, or none to leave the server unverified")
	flags.StringVar(&f.TLS.ServerName, "ssl-server-name", "", "`name` in the server's certificate, if not its address")
	flags.BoolVar(&f.TLS.ChainOnly, "ssl-chain-only", false, "verify the server's certificate chain but not its name, as OVN's tools do")
	flags.DurationVar(&f.Timeout, "timeout", ovnverify.DefaultTimeout, "limit on each read")
	flags.DurationVar(&f.Settle, "settle", ovnverify.DefaultSettle,
		"how long a mismatch must last (on a gateway bridge, 35s unless this is set); 0s takes one sample")
}

// addNode adds the ways to choose one node.
func (f *nodeFlags) addNode(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Node, "node", "", "read the Kubernetes node of this `name`")
	cmd.Flags().StringVar(&f.Pod, "pod", "",
		"the client's pod, by `namespace/name` or address: check its node, with it as the client")
	f.addKubernetes(cmd)
	cmd.Flags().StringVar(&f.exec, "exec", "", "reach the node through a command `prefix`, such as 'ssh node1'")
	cmd.Flags().StringVar(&f.Chassis, "chassis", "", "the node's chassis or host `name` (default: its own)")
}

func (f *nodeFlags) addKubernetes(cmd *cobra.Command) {
	flags, k := cmd.Flags(), &f.Kubernetes
	flags.BoolVar(&f.kubernetes, "kubernetes", false,
		"insist on comparing with Services, or with =false never (default: where they are at hand)")
	flags.StringVar(&k.Kubeconfig, "kubeconfig", "", "kubeconfig `file`")
	flags.StringVar(&k.Context, "context", "", "kubeconfig context's `name`")
	flags.StringVar(&k.Kubectl, "kubectl", "", "the `program` to run (default: kubectl, or else oc)")
	flags.StringVarP(&k.Namespace, "namespace", "n", "", "`name` of the namespace of OVN's own pods")
	flags.StringVarP(&k.Selector, "selector", "l", "", "the `labels` of OVN's pod on each node")
	flags.StringVar(&k.Container, "container", "", "`name` of the container that sees OVN's sockets")
}

func (f *nodeFlags) addFrom(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.From, "from", nil,
		"read a capture, must-gather, sos report or dumps at this `path` (repeatable)")
}

func (f *nodeFlags) addQuestion(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Service, "service", "", "check only this `namespace/name`, or Octavia load balancer id")
	cmd.Flags().StringVar(&f.VIP, "vip", "", "check only this `address`[:port]")
}

func (f *nodeFlags) addConntrack(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Conntrack, "conntrack", false, "read all connections, even where that costs ovs-vswitchd time")
}

func (f *nodeFlags) addLog(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ControllerLog, "controller-log", "", "`file` with ovn-controller's log, or - for standard input")
}

// complete checks the parsed flags, and turns them into the library's terms.
func (f *nodeFlags) complete(cmd *cobra.Command) error {
	// An unset shell variable must not widen the question or switch to this machine.
	for _, name := range []string{"service", "vip", "exec", "chassis", "nb", "sb", "ovs", "bridge", "node", "pod", "kubeconfig", "baseline", "protocol"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	switch {
	case slices.Contains(f.From, ""):
		return errors.New("--from is empty")
	case f.Timeout <= 0:
		return errors.New("--timeout must be more than 0s")
	case f.Settle < 0:
		return errors.New("--settle must not be negative")
	case !cmd.Flags().Changed("settle"):
		f.Settle = 0 // the library has more than one default
	case f.Settle == 0:
		f.Settle = ovnverify.OneSample
	}
	f.Kubernetes.Require, f.Kubernetes.Skip = f.kubernetes, !f.kubernetes && cmd.Flags().Changed("kubernetes")
	if f.ControllerLog == "-" {
		if slices.Contains(f.From, "-") {
			return errors.New("--from and --controller-log cannot both read standard input")
		}
		f.ControllerLog = "/dev/stdin"
	}
	if i := slices.Index(f.From, "-"); i >= 0 {
		f.From = slices.Clone(f.From) // the flag keeps what was typed
		f.From[i] = "/dev/stdin"
	}
	if f.exec != "" {
		prefix, err := shellquote.Split(f.exec)
		if err != nil {
			return fmt.Errorf("--exec: %w", err)
		} else if len(prefix) == 0 {
			return errors.New("--exec is empty")
		}
		f.Exec = ovnverify.Command(prefix...)
	}
	return f.readBaseline()
}
