package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// targetFlags say what is checked. If the last of two won, a run would pass
// for something that it never looked at. The other flags say how, and a later
// one may override a wrapper script's.
var targetFlags = []string{
	"service", "vip", "node", "pod", "chassis", "exec", "nb", "sb", "ovs", "bridge", "controller-log",
	"context", "namespace", "selector", "container", "baseline", "protocol",
}

func refuseRepeats(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		for _, name := range targetFlags {
			if flag := cmd.Flags().Lookup(name); flag != nil {
				flag.Value = &singleValue{Value: flag.Value}
			}
		}
	}
}

// A singleValue refuses a second value that differs from the first.
type singleValue struct {
	pflag.Value
	given bool
}

func (v *singleValue) Set(text string) error {
	if v.given && text != v.String() {
		return fmt.Errorf("it takes one value, and already has %q", v.String())
	}
	v.given = true
	return v.Value.Set(text)
}
