package run

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/topology"
)

func TestProbeComesFromALocalPortOfTheVIPsFamily(t *testing.T) {
	e, q := brokenSample(t).Evidence, Config{}.Question()
	q.Named, q.Explain = "demo/web", true
	x, err := q.judge(e)
	require.NoError(t, err)
	sources := map[string]string{}
	for _, path := range x.Paths {
		if probe, port, ok := probeFor(topology.New(e), path); ok {
			sources[path.Datapath] = port + " " + probe.Source.String() + " " + probe.To.String()
		}
	}
	assert.Equal(t, map[string]string{"node1": "pod0 10.244.1.3 172.30.12.7:80"}, sources)
}
