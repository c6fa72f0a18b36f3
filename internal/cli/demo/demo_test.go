package demo_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/cli/demo"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var update = flag.Bool("update", false, "replace the embedded capture")

// TestDemoIsWhatARealNodeGives is also how "make demo" makes the capture.
func TestDemoIsWhatARealNodeGives(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StartRemote()
	node.AddOutside()
	node.AddServices(
		ovntest.Service{Name: "default/kubernetes", VIPs: map[string]string{"172.30.0.1:443": "172.18.0.10:6443,172.18.0.11:6443,172.18.0.12:6443"}},
		ovntest.Service{Name: "kube-system/dns", Protocol: "udp", VIPs: map[string]string{"172.30.0.10:53": "10.244.1.3:5353,10.244.2.3:5353"}},
		ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.12.7:80": "10.244.1.3:8080,10.244.2.4:8080"}},
		ovntest.Service{Name: "demo/batch", VIPs: map[string]string{"172.30.88.2:9000": ""}},
	)
	node.StageStaleReject(ovntest.Service{Name: "demo/postgres", VIPs: map[string]string{"172.30.240.216:5432": "10.244.1.4:5432"}})
	fixture.LoseUpdate(t, node)
	config := ovnverify.Config{NB: node.NB, SB: node.SB, OVS: node.OVS, Settle: ovnverify.OneSample, Kubernetes: ovnverify.Kubernetes{Skip: true}}
	if *update {
		_, err := ovnverify.CaptureFile(t.Context(), config, "stale-reject.tar.gz", true)
		require.NoError(t, err)
		return
	}

	live, err := ovnverify.Check(t.Context(), config)
	require.NoError(t, err)
	embedded, err := demo.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, diff.Broken, embedded.Verdict)
	live.Time, live.Versions = embedded.Time, embedded.Versions
	live.FlowUse, live.Connections = embedded.FlowUse, embedded.Connections
	assert.Equal(t, live.String(), embedded.String())
}
