package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
	"github.com/ovnverify/ovnverify/internal/plaintext"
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

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TARGET",
		Short: "Show one Service, VIP, load balancer or backend, layer by layer",
		Long: `Explain takes a Service as namespace/name or namespace/name:port, a VIP, a load
balancer, or a backend as its address or its pod's namespace/name.`,
		Example: `  ovnverify explain demo/postgres
  ovnverify explain demo/postgres:5432 --pod demo/client-7d4b9
  ovnverify explain 172.30.240.216:5432 --from capture.tar.gz`,
		Args: arguments("a Service as namespace/name, a VIP or a load balancer"), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	o := addOutput(cmd)
	cmd.Flags().Lookup("verbose").Usage = "show each table on the packet's way, and fold nothing"
	cmd.Flags().BoolVar(&f.Trace, "trace", false, "get a second opinion from ofproto/trace")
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

func (a *app) captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture FILE.tar.gz",
		Short: "Save a node's evidence, to check it later or attach it to a bug",
		Long: `Capture saves all that a check needs in one archive, or writes it to standard
output if the file is "-". It exits 0 once that is done, whatever the verdict.`,
		Args: arguments("a file to write"),
	}
	f := a.nodeFlags(cmd)
	force := cmd.Flags().BoolP("force", "f", false, "overwrite the file")
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			if isTerminal(a.stdout) {
				return errors.New("a capture is binary; redirect the output, or name a file")
			}
			report, err := ovnverify.Capture(cmd.Context(), f.Config, a.stdout)
			if report == nil {
				return err
			}
			return a.warnIfCutShort(err)
		}
		report, err := ovnverify.CaptureFile(cmd.Context(), f.Config, args[0], *force)
		if report == nil && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; choose another name, or pass --force", err)
		} else if report == nil {
			return err
		}
		a.progress.clear()
		fmt.Fprintln(a.stderr, plaintext.Line(fmt.Sprintf("Saved; the verdict is %s. To see it: %s",
			report.Verdict, shellquote.Join(slices.Concat(a.program, []string{"check", "--from", args[0]})...))))
		return a.warnIfCutShort(err)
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

func (a *app) clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Verify every node of a Kubernetes cluster",
		Long: `Cluster finds the node pods of ovn-kubernetes, OpenShift or Kube-OVN with your
kubectl or oc, and reads each through the tools already in it. Addresses and
TLS files are as the pods see them.`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	var config ovnverify.ClusterConfig
	f.addQuestion(cmd)
	f.addAudit(cmd)
	f.addBaseline(cmd)
	o := addOutput(cmd)
	f.addKubernetes(cmd)
	cmd.Flags().IntVar(&config.Parallel, "parallel", 8, "how many nodes to read at once")
	f.addFrom(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.Config = f.Config
		if config.Parallel < 1 {
			return errors.New("--parallel must be at least 1")
		}
		config.Progress = func(done, total int) { a.progress.show(fmt.Sprintf("checked %d of %d nodes", done, total)) }
		report, err := ovnverify.CheckCluster(cmd.Context(), config)
		if report == nil {
			return err
		}
		return cmp.Or(a.print(o, render.Cluster(report)), interruption(err))
	}
	return cmd
}
