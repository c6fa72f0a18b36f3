package ovnsb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPeeredGatewayRouterStaysOnItsChassis(t *testing.T) {
	p := &Placement{Ports: []Port{
		{Name: "pod", Datapath: 1, Chassis: []string{"worker"}},
		{Name: "out", Type: "patch", Datapath: 1, Options: map[string]string{"peer": "in"}},
		{Name: "in", Type: "l3gateway", Datapath: 2,
			Options: map[string]string{"peer": "out", "l3gateway-chassis": "gateway"}},
	}}
	assert.Equal(t, []uint64{1}, p.Local("worker", nil))
	assert.Equal(t, []uint64{2}, p.Local("gateway", nil))
}

func TestALeftoverInterfaceNeitherHidesNorClaimsAPort(t *testing.T) {
	p := Placement{Ports: []Port{{Name: "pod", Datapath: 1, Options: map[string]string{"iface-id-ver": "new"}}}}
	current := Interface{LogicalPort: "pod", Version: "new", Number: 2}
	leftover := Interface{LogicalPort: "pod", Version: "old", Number: 1}
	assert.Equal(t, []uint64{1}, p.Local("worker", []Interface{current, leftover}))
	assert.Equal(t, []uint64{1}, p.Local("worker", []Interface{leftover, current}))
	assert.Empty(t, p.Local("worker", []Interface{leftover}))
}
