package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

func (a *app) clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster [TARGET]",
		Short: "Verify every node of a Kubernetes cluster",
		Long: `Cluster finds the node pods of ovn-kubernetes, OpenShift or Kube-OVN with your
kubectl or oc, and reads each through the tools already in it. Addresses and
TLS files are as the pods see them.

` + targetHelp,
		Example: `  ovnverify cluster
  ovnverify cluster demo/postgres
  ovnverify cluster --from must-gather`,
		Args: optionalTarget, ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	var config ovnverify.ClusterConfig
	f.addQuestion(cmd)
	f.addAudit(cmd)
	f.addBaseline(cmd)
	o := addOutput(cmd)
	o.addForScripts()
	f.addKubernetes(cmd)
	cmd.Flags().IntVar(&config.Parallel, "parallel", 8, "how many nodes to read at once")
	f.addFrom(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.setTarget(args); err != nil {
			return err
		}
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
