// Ovnverify checks that Open vSwitch does, for every OVN load balancer VIP,
// what was asked for. Run "ovnverify help" for its commands.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/ovnverify/ovnverify/internal/cli"
)

func main() {
	// Go's collector does not know a container's memory limit unless it is told.
	_, _ = memlimit.Set() // where there is none to read, Go's default stays
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	os.Exit(cli.Main())
}

// paceCollector suits the garbage collector to a sample, nearly all of which
// stays in use until its end. Go's default would collect often while there is
// little to gain, and then let the peak double.
func paceCollector() {
	debug.SetGCPercent(300) // the first collection comes at 12 MiB
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, 40)
}
