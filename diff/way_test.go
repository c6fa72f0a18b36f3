package diff_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/diff"
)

func TestHopString(t *testing.T) {
	for want, hop := range map[string]diff.Hop{
		"port pod0": {Kind: diff.PortHop, Name: "pod0"},
		"router GR (from 100.64.0.1, to 10.244.1.4:80)": {Kind: diff.RouterHop, Name: "GR", Source: "100.64.0.1", Destination: "10.244.1.4:80"},
		"switch node1 (ENDS in table 65)":               {Kind: diff.SwitchHop, Name: "node1", EndsIn: "table 65"},
		"tunnel node2 (leaves the node)":                {Kind: diff.TunnelHop, Name: "node2", LeavesNode: true},
	} {
		assert.Equal(t, want, hop.String())
	}
}
