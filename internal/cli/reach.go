package cli

import (
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ovnverify/ovnverify/internal/cli/render"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
)

// reachFlags say how to reach a node. A command that a report suggests needs them too.
var reachFlags = []string{
	"from", "exec", "node", "pod", "chassis", "kubernetes", "kubectl", "kubeconfig", "context", "namespace", "selector", "container",
	"nb", "sb", "ovs", "bridge", "private-key", "certificate", "ca-cert", "ssl-server-name", "ssl-chain-only", "timeout",
	"protocol",
}

// describe returns the command line that cmd was given, as far as a report repeats it.
func (a *app) describe(cmd *cobra.Command) render.Run {
	run := render.Run{Program: a.program, Command: cmd.Name()}
	run.Kubectl, _ = kubectl.Client{}.Program() // without one, the commands are for elsewhere
	if cmd.Name() == "watch" {
		run.Program = []string{"ovnverify"} // its report is read on another machine
	}
	if cmd.Name() == "demo" || cmd.Parent().Name() == "demo" {
		run.Program, run.Demo = append(slices.Clone(a.program), "demo"), true
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(reachFlags, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			run.Flags = append(run.Flags, render.Flag{Name: flag.Name, Value: value, IsSwitch: flag.NoOptDefVal != ""})
		}
		if flag.Name == "exec" {
			run.Exec, _ = shellquote.Split(values[0]) // it has been used, so it splits
		}
	})
	return run
}
