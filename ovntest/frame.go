package ovntest

import (
	"encoding/binary"
	"hash/crc32"
	"net"
	"net/netip"
	"slices"
)

// A frame is a packet at one of a node's ports.
type frame struct {
	port           string
	vlan           int
	srcMAC, dstMAC string
	// protocol is tcp, udp or sctp, or one of those below.
	protocol string
	// from and to are, in ARP and neighbour discovery, the sender's address and
	// the one that it asks for or tells.
	from, to netip.AddrPort
	segment
}

// ARP and neighbour discovery are alike to a host.
const (
	solicitation  = "solicitation"
	advertisement = "advertisement"
)

// A segment is a frame's place in a TCP handshake. UDP and SCTP carry its
// flags and sequence number as their data, so that all three can be told apart alike.
type segment struct {
	flags    byte
	seq, ack uint32
}

// The flags of TCP.
const (
	syn byte = 0x02
	rst byte = 0x04
	ack byte = 0x10
)

const (
	etherARP, etherIPv4, etherIPv6, etherVLAN = 0x0806, 0x0800, 0x86dd, 0x8100

	icmpv6                                        = 58
	neighbourSolicitation, neighbourAdvertisement = 135, 136
	arpRequest, arpReply                          = 1, 2
)

var (
	protocolNumber = map[string]uint8{"tcp": 6, "udp": 17, "sctp": 132}
	big            = binary.BigEndian
)

func (f frame) reversed() frame {
	f.from, f.to = f.to, f.from
	return f
}

// encode returns f as it is on the wire.
func (f frame) encode() []byte {
	data := slices.Concat(macBytes(f.dstMAC), macBytes(f.srcMAC))
	if f.vlan != 0 {
		data = big.AppendUint16(big.AppendUint16(data, etherVLAN), uint16(f.vlan))
	}
	from, to := f.from.Addr(), f.to.Addr()
	switch {
	case protocolNumber[f.protocol] != 0:
		return append(data, ipPacket(from, to, protocolNumber[f.protocol], f.transport())...)
	case to.Is4():
		return append(data, f.arp()...)
	}
	return append(data, f.neighbourDiscovery()...)
}

func macBytes(mac string) []byte {
	parsed, _ := net.ParseMAC(mac) // a malformed one is sent as zeros
	return append(parsed, make([]byte, 6)...)[:6]
}

func (f frame) arp() []byte {
	operation, targetMAC := byte(arpRequest), ""
	if f.protocol == advertisement {
		operation, targetMAC = arpReply, f.dstMAC
	}
	return slices.Concat(big.AppendUint16(nil, etherARP), []byte{0, 1, 8, 0, 6, 4, 0, operation},
		macBytes(f.srcMAC), f.from.Addr().AsSlice(), macBytes(targetMAC), f.to.Addr().AsSlice())
}

func (f frame) neighbourDiscovery() []byte {
	const sourceMAC, targetMAC, override = 1, 2, 0x20
	from, to := f.from.Addr(), f.to.Addr()
	head := []byte{neighbourAdvertisement, 0, 0, 0, override, 0, 0, 0}
	target, option := from, byte(targetMAC)
	if f.protocol == solicitation {
		head[0], head[4] = neighbourSolicitation, 0
		target, option = to, sourceMAC
		to = solicitedNode(to)
	}
	message := slices.Concat(head, target.AsSlice(), []byte{option, 1}, macBytes(f.srcMAC))
	big.PutUint16(message[2:], pseudoChecksum(from, to, icmpv6, message))
	return ipPacket(from, to, icmpv6, message)
}

func solicitedNode(addr netip.Addr) netip.Addr {
	b := addr.As16()
	return netip.AddrFrom16([16]byte{0: 0xff, 1: 2, 11: 1, 12: 0xff, 13: b[13], 14: b[14], 15: b[15]})
}

// multicastMAC is the MAC that a solicitation about addr is sent to.
func multicastMAC(addr netip.Addr) string {
	if b := addr.As16(); addr.Is6() {
		return net.HardwareAddr{0x33, 0x33, 0xff, b[13], b[14], b[15]}.String()
	}
	return "ff:ff:ff:ff:ff:ff"
}

// transport returns f's TCP, UDP or SCTP header, and its data.
func (f frame) transport() []byte {
	data := make([]byte, 20)
	big.PutUint16(data, f.from.Port())
	big.PutUint16(data[2:], f.to.Port())
	data[13] = f.flags
	sum := func() uint16 { return pseudoChecksum(f.from.Addr(), f.to.Addr(), protocolNumber[f.protocol], data) }
	switch f.protocol {
	case "tcp":
		big.PutUint32(data[4:], f.seq)
		big.PutUint32(data[8:], f.ack)
		data[12], data[14] = 5<<4, 0xff // the header's length, and a window
		big.PutUint16(data[16:], sum())
	case "udp":
		big.PutUint16(data[4:], uint16(len(data)))
		big.PutUint32(data[16:], f.seq)
		big.PutUint16(data[6:], sum())
	case "sctp":
		data[15] = 8 // the length of its one chunk
		big.PutUint32(data[16:], f.seq)
		binary.LittleEndian.PutUint32(data[8:], crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	}
	return data
}

// ipPacket begins with the Ethernet type.
func ipPacket(from, to netip.Addr, protocol byte, payload []byte) []byte {
	hops := byte(64)
	if protocol == icmpv6 {
		hops = 255
	}
	addresses := slices.Concat(from.AsSlice(), to.AsSlice())
	if to.Is6() {
		header := []byte{0x60, 0, 0, 0, 0, byte(len(payload)), protocol, hops}
		return slices.Concat(big.AppendUint16(nil, etherIPv6), header, addresses, payload)
	}
	header := append([]byte{0x45, 0, 0, byte(20 + len(payload)), 0, 0, 0, 0, hops, protocol, 0, 0}, addresses...)
	big.PutUint16(header[10:], checksum(header))
	return slices.Concat(big.AppendUint16(nil, etherIPv4), header, payload)
}

func pseudoChecksum(from, to netip.Addr, protocol byte, payload []byte) uint16 {
	return checksum(slices.Concat(from.AsSlice(), to.AsSlice(), []byte{0, protocol, 0, byte(len(payload))}, payload))
}

// checksum is the Internet's, of an even number of bytes.
func checksum(data []byte) uint16 {
	sum := 0
	for pair := range slices.Chunk(data, 2) {
		sum += int(big.Uint16(pair))
	}
	return ^uint16(sum % 0xffff)
}

// parseFrame reads only what this package and OVN send: ARP, and IP without
// options. It leaves the protocol of any other frame empty.
func parseFrame(data []byte) (f frame) {
	data = append(slices.Clip(data), make([]byte, 90)...) // so that a short one reads as zeros
	address := func(b []byte) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(b)
		return netip.AddrPortFrom(addr, 0)
	}
	f.dstMAC, f.srcMAC = net.HardwareAddr(data[:6]).String(), net.HardwareAddr(data[6:12]).String()
	if big.Uint16(data[12:]) == etherVLAN {
		f.vlan = int(big.Uint16(data[14:]) & 0xfff)
		data = data[4:]
	}
	var number byte
	var payload []byte
	switch body := data[14:]; big.Uint16(data[12:]) {
	case etherARP:
		f.protocol = solicitation
		f.from, f.to = address(body[14:18]), address(body[24:28])
		if body[7] == arpReply {
			f.protocol, f.to = advertisement, f.from
		}
		return f
	case etherIPv4:
		number, payload = body[9], body[20:]
		f.from, f.to = address(body[12:16]), address(body[16:20])
	case etherIPv6:
		number, payload = body[6], body[40:]
		f.from, f.to = address(body[8:24]), address(body[24:40])
	}
	if number == icmpv6 {
		kinds := map[byte]string{neighbourSolicitation: solicitation, neighbourAdvertisement: advertisement}
		f.protocol, f.to = kinds[payload[0]], address(payload[8:24])
	}
	for name, known := range protocolNumber {
		if number == known {
			f.protocol = name
			f.parseTransport(payload)
		}
	}
	return f
}

func (f *frame) parseTransport(data []byte) {
	f.from = netip.AddrPortFrom(f.from.Addr(), big.Uint16(data))
	f.to = netip.AddrPortFrom(f.to.Addr(), big.Uint16(data[2:]))
	f.segment = segment{flags: data[13], seq: big.Uint32(data[16:])}
	if f.protocol == "tcp" {
		f.seq, f.ack = big.Uint32(data[4:]), big.Uint32(data[8:])
	}
}
