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
