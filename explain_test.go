package ovnverify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
)

func TestProbeComesFromALocalPortOfTheVIPsFamily(t *testing.T) {
	_, e := brokenSample(t)
	in := new(node).input(e)
	x, err := diff.Explain(in, "demo/web")
	require.NoError(t, err)
	sources := map[string]string{}
	for _, path := range x.Paths {
		if probe, port, ok := probeFor(in, path); ok {
			sources[path.Datapath] = port + " " + probe.Source.String() + " " + probe.To.String()
		}
	}
	assert.Equal(t, map[string]string{"node1": "pod0 10.244.1.3 172.30.12.7:80"}, sources)
}
