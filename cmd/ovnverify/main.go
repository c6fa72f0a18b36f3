// Ovnverify checks that Open vSwitch does, for every OVN load balancer VIP,
// what the northbound database says. Run "ovnverify help" for its commands.
package main

import (
	"os"

	"github.com/ovnverify/ovnverify/internal/cli"
)

func main() { os.Exit(cli.Main()) }
