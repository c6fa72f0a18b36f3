package openflow

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
)

// Bits is a value of up to 128 bits, the width of the widest field.
type Bits struct{ Hi, Lo uint64 }

// Uint widens v.
func Uint(v uint64) Bits { return Bits{Lo: v} }

// Ones returns a value whose n lowest bits are set.
func Ones(n uint8) Bits { return Bits{^uint64(0), ^uint64(0)}.Shr(128 - n) }

// FromBytes reads up to 16 big-endian bytes.
func FromBytes(b []byte) Bits {
	var wide [16]byte
	copy(wide[16-len(b):], b)
	return Bits{binary.BigEndian.Uint64(wide[:]), binary.BigEndian.Uint64(wide[8:])}
}

// FromAddr returns the 32 or 128 bits of a.
func FromAddr(a netip.Addr) Bits {
	wide := a.As16()
	if a.Is4() {
		return FromBytes(wide[12:])
	}
	return FromBytes(wide[:])
}

func (b Bits) bytes() (wide [16]byte) {
	binary.BigEndian.PutUint64(wide[:], b.Hi)
	binary.BigEndian.PutUint64(wide[8:], b.Lo)
	return wide
}

// IPv4 reads the low 32 bits as an address.
func (b Bits) IPv4() netip.Addr {
	wide := b.bytes()
	return netip.AddrFrom4([4]byte(wide[12:]))
}

// IPv6 reads b as an address.
func (b Bits) IPv6() netip.Addr { return netip.AddrFrom16(b.bytes()) }

// And returns b & o.
func (b Bits) And(o Bits) Bits { return Bits{b.Hi & o.Hi, b.Lo & o.Lo} }

// Or returns b | o.
func (b Bits) Or(o Bits) Bits { return Bits{b.Hi | o.Hi, b.Lo | o.Lo} }

// AndNot returns b &^ o.
func (b Bits) AndNot(o Bits) Bits { return Bits{b.Hi &^ o.Hi, b.Lo &^ o.Lo} }

// Shl returns b << n.
func (b Bits) Shl(n uint8) Bits {
	if n >= 64 {
		return Bits{Hi: b.Lo << (n - 64)}
	}
	return Bits{b.Hi<<n | b.Lo>>(64-n), b.Lo << n}
}

// Shr returns b >> n.
func (b Bits) Shr(n uint8) Bits {
	if n >= 64 {
		return Bits{Lo: b.Hi >> (n - 64)}
	}
	return Bits{b.Hi >> n, b.Lo>>n | b.Hi<<(64-n)}
}

// IsZero reports whether no bit is set.
func (b Bits) IsZero() bool { return b == Bits{} }

func (b Bits) count() uint8 { return uint8(bits.OnesCount64(b.Hi) + bits.OnesCount64(b.Lo)) }

// String writes b in hexadecimal as Open vSwitch does, zero without a prefix.
func (b Bits) String() string { return printed(func(p *printer) { p.bits(b) }) }
