package conntrack

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/netip"
	"syscall"
	"time"
)

// From linux/netlink.h and linux/netfilter/nfnetlink_conntrack.h.
const (
	messageHeader = 16
	familyHeader  = 4

	messageError = 2
	messageDone  = 3
	messageEntry = 1 << 8   // NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_NEW
	messageGet   = 1<<8 | 1 // IPCTNL_MSG_CT_GET, which unlike the next number resets no counter
	flagsDump    = 0x301    // NLM_F_REQUEST, NLM_F_DUMP

	attrOriginal  = 1
	attrReply     = 2
	attrStatus    = 3
	attrProtoInfo = 4
	attrTimeout   = 7
	attrMark      = 8
	attrZone      = 18
	attrMarkMask  = 21

	tupleAddresses = 1
	tupleProtocol  = 2

	statusSeenReply = 1 << 1
	statusAssured   = 1 << 2
)

// dumpRequest asks for the entries of both families that have MarkBalanced. The kernel passes over the others.
func dumpRequest() []byte {
	message := make([]byte, messageHeader+familyHeader)
	for _, attribute := range []uint16{attrMark, attrMarkMask} {
		message = binary.NativeEndian.AppendUint16(message, 8)
		message = binary.NativeEndian.AppendUint16(message, attribute)
		message = binary.BigEndian.AppendUint32(message, MarkBalanced)
	}
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], messageGet)
	binary.NativeEndian.PutUint16(message[6:], flagsDump)
	return message
}

var errMalformed = errors.New("the kernel's reply is malformed")

// decodeDatagram visits the entries in one datagram of a dump, and reports whether it was the last.
func decodeDatagram(data []byte, visit func(Entry)) (done bool, err error) {
	for len(data) > 0 {
		if len(data) < messageHeader+familyHeader {
			return false, errMalformed
		}
		size := binary.NativeEndian.Uint32(data)
		if size < messageHeader+familyHeader || uint64(size) > uint64(len(data)) {
			return false, errMalformed
		}
		body := data[messageHeader:size]
		switch binary.NativeEndian.Uint16(data[4:]) {
		case messageDone, messageError:
			if code := int32(binary.NativeEndian.Uint32(body)); code < 0 {
				return false, syscall.Errno(-code)
			}
			return true, nil
		case messageEntry:
			if e, ok := decodeEntry(body[familyHeader:]); ok {
				visit(e)
			}
		}
		data = skipAligned(data, int(size))
	}
	return false, nil
}

func skipAligned(data []byte, size int) []byte { return data[min((size+3)&^3, len(data)):] }

// attributes yields each one's type and value, as far as they are whole.
func attributes(data []byte) iter.Seq2[uint16, []byte] {
	const header, typeBits = 4, 0x3fff
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= header {
			size := int(binary.NativeEndian.Uint16(data))
			if size < header || size > len(data) {
				return
			}
			if !yield(binary.NativeEndian.Uint16(data[2:])&typeBits, data[header:size]) {
				return
			}
			data = skipAligned(data, size)
		}
	}
}

func bigEndian(value []byte) (n uint32) {
	for _, b := range value {
		n = n<<8 | uint32(b)
	}
	return n
}

func decodeEntry(data []byte) (e Entry, ok bool) {
	for attribute, value := range attributes(data) {
		switch attribute {
		case attrOriginal:
			e.Original, e.Protocol = decodeTuple(value)
		case attrReply:
			e.Reply, _ = decodeTuple(value)
		case attrStatus:
			e.Traffic = decodeStatus(bigEndian(value))
		case attrProtoInfo:
			e.Phase = decodePhase(value)
		case attrTimeout:
			e.Timeout, e.HasTimeout = time.Duration(bigEndian(value))*time.Second, true
		case attrMark:
			e.Mark = bigEndian(value)
		case attrZone:
			e.Zone = uint16(bigEndian(value))
		}
	}
	return e, protocolNames[e.Protocol] != "" && e.Original.isValid() && e.Reply.isValid()
}

func (t Tuple) isValid() bool { return t.From.IsValid() && t.To.IsValid() }

func decodeTuple(data []byte) (_ Tuple, protocol uint8) {
	const source4, destination4, source6, destination6 = 1, 2, 3, 4
	const number, sourcePort, destinationPort = 1, 2, 3
	var from, to netip.Addr
	var fromPort, toPort uint16
	for part, nested := range attributes(data) {
		for attribute, value := range attributes(nested) {
			switch [2]uint16{part, attribute} {
			case [2]uint16{tupleAddresses, source4}, [2]uint16{tupleAddresses, source6}:
				from, _ = netip.AddrFromSlice(value)
			case [2]uint16{tupleAddresses, destination4}, [2]uint16{tupleAddresses, destination6}:
				to, _ = netip.AddrFromSlice(value)
			case [2]uint16{tupleProtocol, number}:
				protocol = uint8(bigEndian(value))
			case [2]uint16{tupleProtocol, sourcePort}:
				fromPort = uint16(bigEndian(value))
			case [2]uint16{tupleProtocol, destinationPort}:
				toPort = uint16(bigEndian(value))
			}
		}
	}
	return Tuple{netip.AddrPortFrom(from, fromPort), netip.AddrPortFrom(to, toPort)}, protocol
}

func decodeStatus(status uint32) Traffic {
	switch {
	case status&statusAssured != 0:
		return Assured
	case status&statusSeenReply != 0:
		return Replied
	}
	return Unreplied
}

// phases are by the attribute of a protocol's details, TCP's or SCTP's, and its state. The others are Closing.
var phases = map[uint16]map[uint32]Phase{
	1: {1: Opening, 2: Opening, 3: Established, 9: Opening},
	3: {2: Opening, 3: Opening, 4: Established},
}

func decodePhase(data []byte) Phase {
	const state = 1
	for protocol, details := range attributes(data) {
		for attribute, value := range attributes(details) {
			if phase := phases[protocol][bigEndian(value)]; attribute == state && phase != NoPhase {
				return phase
			}
		}
	}
	return Closing
}
