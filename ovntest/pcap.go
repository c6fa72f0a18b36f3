package ovntest

import (
	"encoding/binary"
	"io"
	"net/netip"
	"os"
)

// A segment is a packet at one of the node's pods.
type segment struct {
	pod      int
	from, to netip.AddrPort
}

func (n *Node) pcap(pod int) string { return n.path(n.podName(pod) + ".pcap") }

// received returns the segments that pods got since the last call.
func (n *Node) received(protocol string) (segments []segment) {
	n.t.Helper()
	const recordHeader = 16
	for pod := range n.pods {
		data, err := n.unread(pod)
		if err != nil {
			n.t.Fatalf("ovntest: %v", err)
		}
		for len(data) >= recordHeader {
			end := recordHeader + int(binary.NativeEndian.Uint32(data[8:]))
			if end > len(data) {
				break // still being written
			}
			if s, ok := parseFrame(data[recordHeader:end], protocolNumber[protocol]); ok {
				s.pod = pod
				segments = append(segments, s)
			}
			data = data[end:]
			n.pcapRead[pod] += int64(end)
		}
	}
	return segments
}

func (n *Node) unread(pod int) ([]byte, error) {
	const fileHeader = 24
	f, err := os.Open(n.pcap(pod))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(fileHeader+n.pcapRead[pod], io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}

// parseFrame reads only what Send itself sends: IP without options.
func parseFrame(frame []byte, protocol uint8) (s segment, ok bool) {
	const ethernet = 14
	if len(frame) < ethernet {
		return s, false
	}
	protocolAt, addressesAt, size := 9, 12, 4
	if kind := binary.BigEndian.Uint16(frame[12:]); kind == 0x86dd {
		protocolAt, addressesAt, size = 6, 8, 16
	} else if kind != 0x0800 {
		return s, false
	}
	ip := frame[ethernet:]
	if len(ip) < addressesAt+2*size+4 || ip[protocolAt] != protocol {
		return s, false
	}
	from, _ := netip.AddrFromSlice(ip[addressesAt:][:size])
	to, _ := netip.AddrFromSlice(ip[addressesAt+size:][:size])
	ports := ip[addressesAt+2*size:]
	s.from, s.to = netip.AddrPortFrom(from, binary.BigEndian.Uint16(ports)), netip.AddrPortFrom(to, binary.BigEndian.Uint16(ports[2:]))
	return s, true
}
