package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// BenchmarkGateway checks a node whose Services all have a NodePort: with a gateway
// bridge that has two flows for each, and with one that refuses to be read.
func BenchmarkGateway(b *testing.B) {
	for _, count := range []int{625, 2500} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			all := services(count)
			var flows strings.Builder
			for i, s := range all {
				port := 30000 + i
				s.VIPs[fmt.Sprint("172.18.0.2:", port)] = "10.244.1.4:8080"
				fmt.Fprintf(&flows, "tcp,in_port=1,tp_dst=%d actions=output:2\n", port)
				fmt.Fprintf(&flows, "tcp,in_port=2,tp_src=%d actions=output:1\n", port)
			}
			r := start(b, 2, all)
			r.AddOutside() // whose uplink is port 1, and its patch port 2
			r.OFCtl("add-flows", "br-ex", filepath.Join(fixture.Files{"flows": flows.String()}.Folder(b), "flows"))
			r.measure("with", 0, "check")
			r.Run("ovs-vsctl", "set", "Bridge", "br-ex", "protocols=OpenFlow10")
			r.measure("without", 0, "check")
		})
	}
}
