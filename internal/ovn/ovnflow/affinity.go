package ovnflow

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// Remembered reports whether session affinity learned f, and for which client of which VIP.
func Remembered(f *openflow.Flow) (datapath uint64, client, vip netip.Addr, ok bool) {
	if !learnedByAffinity(f) {
		return 0, client, vip, false
	}
	metadata, _ := f.Match.Exact(openflow.Metadata.All())
	clients := addressesIn(f.Match, []*openflow.Field{openflow.IPv4Src, openflow.IPv6Src})
	vips := addressesIn(f.Match, []*openflow.Field{openflow.IPv4Dst, openflow.IPv6Dst})
	if len(clients) != 1 || len(vips) != 1 {
		return 0, client, vip, false
	}
	return metadata.Lo, clients[0], vips[0], true
}
