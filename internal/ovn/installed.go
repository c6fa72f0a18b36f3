package ovn

import (
	"sync"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// DatapathFlows are one datapath's ingress flows on a bridge. Goroutines may share them.
type DatapathFlows struct {
	bridge   *openflow.Bridge
	pipeline *Pipeline
	key      uint64

	byVIP   func() map[VIPKey]*openflow.Flow
	cookies func() map[uint32]bool
}

// FlowsOf indexes the flows with this metadata, once they are asked for.
func FlowsOf(bridge *openflow.Bridge, pipeline *Pipeline, key uint64) *DatapathFlows {
	d := &DatapathFlows{bridge: bridge, pipeline: pipeline, key: key}
	d.byVIP, d.cookies = sync.OnceValue(d.indexVIPs), sync.OnceValue(d.indexCookies)
	return d
}

// Any reports whether any stage up to the balancing one has a flow.
func (d *DatapathFlows) Any() bool {
	for table := uint8(FirstStage); table <= d.pipeline.Balancer; table++ {
		if d.bridge.HasMetadata(table, d.key) {
			return true
		}
	}
	return false
}

// Naming returns the flow of the balancing stage that names a VIP, if any.
func (d *DatapathFlows) Naming(vip VIPKey) *openflow.Flow { return d.byVIP()[vip] }

// Has reports whether anything of a logical flow is installed.
func (d *DatapathFlows) Has(l *LogicalFlow) bool { return d.cookies()[l.Cookie] }

func (d *DatapathFlows) indexVIPs() map[VIPKey]*openflow.Flow {
	flows := map[VIPKey]*openflow.Flow{}
	for f := range d.bridge.FlowsOf(d.pipeline.Balancer, d.key) {
		if vip, ok := VIPOf(f); ok && RequiresNew(f) {
			flows[vip] = f
		}
	}
	return flows
}

func (d *DatapathFlows) indexCookies() map[uint32]bool {
	cookies := map[uint32]bool{}
	for table := range d.pipeline.Names {
		for f := range d.bridge.FlowsOf(table, d.key) {
			cookies[uint32(f.Cookie)] = true
		}
	}
	return cookies
}
