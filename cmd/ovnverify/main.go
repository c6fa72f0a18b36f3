// Ovnverify checks that Open vSwitch does, for every OVN load balancer VIP,
// what was asked for. Run "ovnverify help" for its commands.
package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/ovnverify/ovnverify/internal/cli"
)

func main() {
	// Go's collector does not know a container's memory limit unless it is told.
	_, _ = memlimit.Set() // where there is none to read, Go's default stays
	// Nearly all that a sample allocates stays in use until its end, so Go's
	// default would double the peak for little gain in time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	os.Exit(cli.Main())
}
