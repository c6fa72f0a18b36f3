package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroups are the headings of --help, in order. A flag that none lists is its command's own, and comes first.
var flagGroups = []struct {
	heading string
	flags   []string
}{
	{"Common flags", []string{"pod", "node", "from", "output", "verbose", "help"}},
	{"What to check and report", []string{
		"service", "vip", "all", "audit", "conntrack", "baseline", "quiet", "fail-on-warnings", "controller-log",
		"settle", "timeout",
	}},
	{"Reaching a Kubernetes cluster", []string{
		"kubernetes", "kubeconfig", "context", "kubectl", "namespace", "selector", "container", "parallel",
	}},
	{"Reaching OVN, where it is not found", []string{"exec", "chassis", "nb", "sb", "ovs", "bridge"}},
	{"TLS", []string{"private-key", "certificate", "ca-cert", "ssl-server-name", "ssl-chain-only"}},
}

// groupFlags replaces the one list of flags in cobra's usage text.
func groupFlags(root *cobra.Command) {
	const list = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), list, "{{groupedFlags .LocalFlags}}", 1))
}

func init() { cobra.AddTemplateFunc("groupedFlags", groupedFlags) }

func groupedFlags(all *pflag.FlagSet) string {
	var listed, paragraphs []string
	for _, group := range flagGroups {
		listed = append(listed, group.flags...)
	}
	for i, group := range flagGroups {
		set := pflag.NewFlagSet(group.heading, pflag.ContinueOnError)
		set.SortFlags = false
		all.VisitAll(func(flag *pflag.Flag) {
			if i == 0 && !slices.Contains(listed, flag.Name) {
				set.AddFlag(flag)
			}
		})
		for _, name := range group.flags {
			if flag := all.Lookup(name); flag != nil {
				set.AddFlag(flag)
			}
		}
		if set.HasAvailableFlags() {
			paragraphs = append(paragraphs, group.heading+":\n"+strings.TrimRight(set.FlagUsages(), "\n"))
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
