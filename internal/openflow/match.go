package openflow

import "strings"

// A Match is the condition of a flow.
type Match struct {
	shape *shape
	// values begins with one for each of the shape's words. What follows is
	// other matches': a pointer takes a third of a slice's room.
	values *vector
}

// A shape is what matches share when only their values differ. A bridge has
// few, which keeps it small and lets a lookup hash once for each.
type shape struct {
	mask   vector
	words  []uint8 // where mask is not zero
	opaque string  // the terms on fields that we do not model
}

// A MatchBuilder gathers the terms of one match after another.
type MatchBuilder struct {
	value  vector
	key    shapeKey
	shapes map[shapeKey]*shape
	last   *shape
	arena  []uint64
}

type shapeKey struct {
	mask   vector
	opaque string
}

// Add requires the bits of f that are set in mask to equal value.
func (b *MatchBuilder) Add(f *Field, value, mask Bits) {
	b.value.set(f.All(), value, mask)
	b.key.mask.set(f.All(), mask, mask)
}

// AddOpaque keeps a term that cannot be interpreted.
func (b *MatchBuilder) AddOpaque(term string) { b.key.opaque += "," + term }

// Reset drops the terms gathered so far.
func (b *MatchBuilder) Reset() { b.value, b.key = vector{}, shapeKey{} }

// Build returns the match and starts the next.
func (b *MatchBuilder) Build() Match {
	if b.last == nil || b.last.mask != b.key.mask || b.last.opaque != b.key.opaque {
		b.last = b.intern()
	}
	if len(b.arena) < words {
		b.arena = make([]uint64, 4096)
	}
	m := Match{b.last, (*vector)(b.arena)}
	b.arena = b.arena[len(b.last.words):]
	for i, word := range b.last.words {
		m.values[i] = b.value[word]
	}
	b.Reset()
	return m
}

func (b *MatchBuilder) intern() *shape {
	if s, ok := b.shapes[b.key]; ok {
		return s
	}
	s := &shape{mask: b.key.mask, opaque: b.key.opaque}
	for word, mask := range s.mask {
		if mask != 0 {
			s.words = append(s.words, uint8(word))
		}
	}
	if b.shapes == nil {
		b.shapes = map[shapeKey]*shape{}
	}
	b.shapes[b.key] = s
	return s
}

func (m Match) hash() (hash uint64) {
	for _, value := range m.values[:len(m.shape.words)] {
		hash = mix(hash, value)
	}
	return hash
}

// Get returns what m requires of r.
func (m Match) Get(r Range) (value, mask Bits) {
	mask = m.shape.mask.get(r)
	if mask.IsZero() {
		return Bits{}, Bits{}
	}
	var cell [2]uint64
	for i, word := range m.shape.words {
		if uint16(word)/2 == r.start()/128 {
			cell[word%2] = m.values[i]
		}
	}
	return Bits{cell[1], cell[0]}.Shr(uint8(r.start() % 128)).And(mask), mask
}

// Exact returns the value of r if m fixes all of its bits.
func (m Match) Exact(r Range) (Bits, bool) {
	value, mask := m.Get(r)
	return value, mask == Ones(r.Width)
}

// Opaque returns the terms that were not interpreted, separated by commas.
func (m Match) Opaque() string { return strings.TrimPrefix(m.shape.opaque, ",") }

// ovs-ofctl prints the protocol's shorthand and the registers between these.
var (
	fieldsBeforeProtocol = []*Field{
		pktMark, conjID, CTState, ctZone, CTMark, CTLabel,
		ctIPv4Src, ctIPv4Dst, ctIPv6Src, ctIPv6Dst, ctProto, ctSrcPort, ctDstPort,
	}
	fieldsAfterRegisters = []*Field{
		tunID, tunSrc, tunDst, tunIPv6Src, tunIPv6Dst, tunOption, Metadata, InPort, VLANTCI, EthSrc, EthDst, EthType,
		IPv6Src, IPv6Dst, ipv6Label, IPv4Src, IPv4Dst, arpSPA, arpTPA, arpOp, IPProto, arpSHA, arpTHA,
		DSCP, nwECN, nwTTL, nwFrag, icmpType, icmpCode, ndTarget, ndSLL, ndTLL, srcPort, DstPort, tcpFlags,
	}
)

// Terms returns the parts of m in ovs-ofctl's notation and order.
func (m Match) Terms() []string {
	if text := printed(func(p *printer) { p.match(m) }); text != "" {
		return strings.Split(text[1:], ",")
	}
	return nil
}

// touches is false for most of the fields that s leaves open, and costs little.
func (s *shape) touches(f *Field) bool {
	return s.mask[f.offset/128*2]|s.mask[f.offset/128*2+1] != 0
}

// shorthand names m's protocol, and says whether the name implies nw_proto.
func (m Match) shorthand() (name string, impliesProto bool) {
	ethType, ok := m.Exact(EthType.All())
	if !ok {
		return "", false
	}
	if proto, ok := m.Exact(IPProto.All()); ok && !proto.IsZero() {
		if name, ok := protocolName[Protocol{uint16(ethType.Lo), uint8(proto.Lo)}]; ok {
			return name, true
		}
	}
	return protocolName[Protocol{EthType: uint16(ethType.Lo)}], false
}
