package ovntest

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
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
}

// ARP and neighbour discovery are alike to a host.
const (
	solicitation  = "solicitation"
	advertisement = "advertisement"
)

func (n *Node) pcap(port string) string { return n.path(port + ".pcap") }

// received returns the frames that left the node's ports since the last call.
func (n *Node) received() (frames []frame) {
	n.t.Helper()
	const recordHeader = 16
	for port := range n.pcapRead {
		data, err := n.unread(port)
		if err != nil {
			n.t.Fatalf("ovntest: %v", err)
		}
		for len(data) >= recordHeader {
			end := recordHeader + int(binary.NativeEndian.Uint32(data[8:]))
			if end > len(data) {
				break // still being written
			}
			if f := parseFrame(data[recordHeader:end]); f.protocol != "" {
				f.port = port
				frames = append(frames, f)
			}
			data = data[end:]
			n.pcapRead[port] += int64(end)
		}
	}
	return frames
}

func (n *Node) unread(port string) ([]byte, error) {
	const fileHeader = 24
	if info, err := os.Stat(n.pcap(port)); err != nil || info.Size() <= fileHeader+n.pcapRead[port] {
		return nil, err
	}
	f, err := os.Open(n.pcap(port))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(fileHeader+n.pcapRead[port], io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}

// parseFrame reads only what this package and OVN send: ARP, and IP without
// options. It leaves the protocol of any other frame empty.
func parseFrame(data []byte) (f frame) {
	data = append(data[:len(data):len(data)], make([]byte, 80)...) // so that a short one reads as zeros
	address := func(b []byte) netip.AddrPort {
		addr, _ := netip.AddrFromSlice(b)
		return netip.AddrPortFrom(addr, 0)
	}
	f.dstMAC, f.srcMAC = net.HardwareAddr(data[:6]).String(), net.HardwareAddr(data[6:12]).String()
	if binary.BigEndian.Uint16(data[12:]) == 0x8100 {
		f.vlan = int(binary.BigEndian.Uint16(data[14:]) & 0xfff)
		data = data[4:]
	}
	var number byte
	var payload []byte
	switch body := data[14:]; binary.BigEndian.Uint16(data[12:]) {
	case 0x0806:
		f.protocol = solicitation
		f.from, f.to = address(body[14:18]), address(body[24:28])
		if body[7] == 2 {
			f.protocol, f.to = advertisement, f.from
		}
		return f
	case 0x0800:
		number, payload = body[9], body[20:]
		f.from, f.to = address(body[12:16]), address(body[16:20])
	case 0x86dd:
		number, payload = body[6], body[40:]
		f.from, f.to = address(body[8:24]), address(body[24:40])
	}
	const icmpv6 = 58
	if number == icmpv6 {
		f.protocol, f.to = map[byte]string{135: solicitation, 136: advertisement}[payload[0]], address(payload[8:24])
	}
	for name, known := range protocolNumber {
		if number == known {
			f.protocol = name
			f.from = netip.AddrPortFrom(f.from.Addr(), binary.BigEndian.Uint16(payload))
			f.to = netip.AddrPortFrom(f.to.Addr(), binary.BigEndian.Uint16(payload[2:]))
		}
	}
	return f
}
