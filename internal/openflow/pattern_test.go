package openflow

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func prefixPattern(address, length uint8) Pattern {
	return NewPattern(IPv4Dst.All(), Uint(uint64(address)<<24), Ones(length).Shl(32-length))
}

func TestPatternsAreSetsOfPackets(t *testing.T) {
	wide, narrow, other := prefixPattern(10, 8), prefixPattern(10, 24), prefixPattern(11, 8)
	port := NewPattern(DstPort.All(), Uint(80), Ones(16))

	assert.True(t, wide.Contains(narrow))
	assert.False(t, narrow.Contains(wide))
	assert.True(t, Pattern{}.Contains(wide))
	assert.True(t, narrow.Overlaps(wide))
	assert.True(t, port.Overlaps(wide))
	assert.False(t, other.Overlaps(wide))

	both := wide.And(port)
	assert.Equal(t, "nw_dst=10.0.0.0/8,tp_dst=80", both.String())
	assert.True(t, both.Without(Fields("tcp_dst")).Equal(wide))
	assert.True(t, both.Fixes(Fields("ip_dst")))
	assert.False(t, both.Fixes(Fields("ip_src", "tcp_src")))
}

func TestPatternSeesThroughOverlappingRegisters(t *testing.T) {
	wide := NewPattern(XXRegs[0].All(), Bits{Hi: 1 << 32, Lo: 4}, Ones(128))
	assert.Equal(t, "reg0=0x1,reg1=0,reg2=0,reg3=0x4", wide.String())
	assert.True(t, NewPattern(Regs[3].All(), Uint(4), Ones(32)).Contains(wide))
}

func TestCoverFindsFlowsThatAcceptAllOfAPattern(t *testing.T) {
	var builder MatchBuilder
	flow := func(address, length uint8) *Flow {
		builder.Add(IPv4Dst, Uint(uint64(address)<<24), Ones(length).Shl(32-length))
		return &Flow{Match: builder.Build()}
	}
	wide, narrow := flow(10, 8), flow(10, 24)
	cover := NewCover([]*Flow{wide, narrow, flow(11, 8)})
	assert.Equal(t, []*Flow{wide, narrow}, slices.Collect(cover.Containing(prefixPattern(10, 32))))
	assert.Equal(t, []*Flow{wide}, slices.Collect(cover.Containing(prefixPattern(10, 16))))
	assert.Empty(t, slices.Collect(cover.Containing(prefixPattern(12, 32))))
	assert.True(t, wide.Match.Contains(prefixPattern(10, 16)))
	assert.False(t, narrow.Match.Contains(prefixPattern(10, 16)))
	assert.True(t, narrow.Match.Overlaps(prefixPattern(10, 16)))
	assert.False(t, narrow.Match.Overlaps(prefixPattern(11, 16)))
	assert.True(t, wide.Match.Fixes(Fields("ip_dst")))
	assert.True(t, wide.Match.Pattern().Equal(prefixPattern(10, 8)))
}
