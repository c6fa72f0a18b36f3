package evidence

import (
	"iter"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// GatewayNames returns the bridges that lead to the node's physical networks, in order.
func (e *Evidence) GatewayNames() []string {
	return slices.DeleteFunc(e.Local.MappedBridges(e.Chassis), func(name string) bool { return name == e.BridgeName })
}

// GatewayBridges yields those of them that were read.
func (e *Evidence) GatewayBridges() iter.Seq2[string, *openflow.Bridge] {
	return func(yield func(string, *openflow.Bridge) bool) {
		for _, name := range e.GatewayNames() {
			if bridge := e.Bridges[name]; bridge != nil && !yield(name, bridge) {
				return
			}
		}
	}
}
