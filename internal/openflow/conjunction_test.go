package openflow

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ptr"
)

func numberedVIP(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}) }

// conjunctiveACLs has a conjunction for each VIP, of its address, TCP and port
// 80, at priority 10. One more, at 20, needs only TCP and port 443.
func conjunctiveACLs(count int) *Bridge {
	b := NewBridge()
	var match MatchBuilder
	add := func(priority uint16, f *Field, value Bits, actions ...Action) {
		match.Add(f, value, Ones(f.Width))
		b.Add(&Flow{Match: match.Build(), Priority: priority, Actions: actions})
	}
	shared := func(first uint32, clause, clauses uint8) (actions Actions) {
		for id := range uint32(count) {
			actions = append(actions, Conjunction{first + id, clause, clauses})
		}
		return actions
	}
	for n := range count {
		add(10, IPv4Dst, FromAddr(numberedVIP(n)), Conjunction{uint32(n + 1), 1, 3})
		add(10, conjID, Uint(uint64(n+1)), ToGroup(n+1))
	}
	add(10, IPProto, Uint(6), shared(1, 2, 3)...)
	add(10, DstPort, Uint(80), shared(1, 3, 3)...)
	add(20, IPProto, Uint(6), shared(1e6, 1, 2)...)
	add(20, DstPort, Uint(443), shared(1e6, 2, 2)...)
	add(20, conjID, Uint(1e6), ToGroup(1e6))
	return b
}

func TestConjunctionsThatShareClauses(t *testing.T) {
	for _, count := range []int{manyConjunctions - 1, 10 * manyConjunctions} {
		b := conjunctiveACLs(count)
		winner := func(protocol uint8, vip int, port uint16) *Flow {
			return b.Winner(0, ptr.To(packetTo(1, protocol, netip.AddrPortFrom(numberedVIP(vip), port))))
		}
		for vip := range count {
			require.Equal(t, Actions{ToGroup(vip + 1)}, winner(6, vip, 80).Actions)
			require.Equal(t, Actions{ToGroup(1e6)}, winner(6, vip, 443).Actions)
		}
		assert.Nil(t, winner(17, 0, 80))
		assert.Nil(t, winner(6, 0, 81))
		assert.Nil(t, winner(6, count, 80))
	}
}

// A lookup should cost the same however many ACLs share its clauses.
func BenchmarkConjunctions(b *testing.B) {
	for _, count := range []int{100, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			bridge := conjunctiveACLs(count)
			for vip := 0; b.Loop(); vip++ {
				bridge.Winner(0, ptr.To(packetTo(1, 6, netip.AddrPortFrom(numberedVIP(vip%count), 80))))
			}
		})
	}
}

func packetTo(metadata uint64, protocol uint8, dst netip.AddrPort) Packet {
	p := NewPacket()
	p.SetUint(Metadata, metadata)
	p.SetUint(IPProto, uint64(protocol))
	p.SetDestination(dst)
	return p
}
