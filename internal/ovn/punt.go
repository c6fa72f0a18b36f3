package ovn

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Handling is what becomes of a packet to a VIP without backends.
type Handling string

// The handlings. Healthy nodes show all of them.
const (
	Rejects     Handling = "reject"  // the controller refuses the connection
	RaisesEvent Handling = "event"   // the controller records an event
	Drops       Handling = "drop"    // it is dropped
	PassesOn    Handling = "pass"    // it goes on, still addressed to the VIP
	HasNoFlow   Handling = "no-flow" // nothing matches it
)

var handlingWords = map[Handling]string{
	Rejects:     "rejected by the controller",
	RaisesEvent: "sent to the controller, which raises an event",
	Drops:       "dropped",
	PassesOn:    "passed on untranslated",
	HasNoFlow:   "no flow handles it",
}

// Text completes "new connections are ".
func (h Handling) Text() string { return handlingWords[h] }

// The first four bytes of a punt's userdata tell ovn-controller what to do.
// OVN only ever appends to them.
const (
	OpcodeARP      = 0x00
	OpcodeNDNA     = 0x03
	opcodeLog      = 0x07
	OpcodeNDNS     = 0x09
	OpcodeNDRouter = 0x0c
	opcodeEvent    = 0x0f
	opcodeReject   = 0x16
)

var opcodeNames = strings.Fields(`ARP PUT_ARP PUT_DHCP_OPTS ND_NA PUT_ND PUT_DHCPV6_OPTS DNS_LOOKUP LOG
	PUT_ND_RA_OPTS ND_NS ICMP TCP_RESET ND_NA_ROUTER PUT_ICMP4_FRAG_MTU ICMP4_ERROR EVENT
	IGMP BIND_VPORT HANDLE_SVC_CHECK DHCP6_SERVER ICMP6_ERROR PUT_ICMP6_FRAG_MTU REJECT BFD_MSG
	SCTP_ABORT PUT_FDB ACTIVATION_STRATEGY SPLIT_BUF_ACTION DHCP_RELAY_REQ_CHK DHCP_RELAY_RESP_CHK`)

// A Punt is what a controller action asks of ovn-controller.
type Punt struct {
	// Handling is Drops for a punt that no load balancer makes.
	Handling Handling
	Effect   string // completes "sent to the controller, "
	Detail   string
}

// Opcode returns what a controller action asks of ovn-controller, if it says.
func Opcode(c *openflow.Controller) (uint32, bool) {
	if len(c.Userdata) < 4 {
		return 0, false
	}
	return binary.BigEndian.Uint32(c.Userdata), true
}

// IsLog tells the punts that only copy the packet.
func IsLog(c *openflow.Controller) bool {
	code, ok := Opcode(c)
	return ok && code == opcodeLog
}

// DecodePunt reads the opcode of a controller action.
func DecodePunt(c *openflow.Controller) Punt {
	code, ok := Opcode(c)
	if !ok {
		return Punt{Drops, "which has no instruction for them", "no userdata"}
	}
	name := fmt.Sprintf("opcode %#02x", code)
	if int(code) < len(opcodeNames) {
		name += " " + opcodeNames[code]
	}
	switch code {
	case opcodeReject:
		return Punt{Rejects, "which rejects them", name + ": answer with a TCP reset or ICMP unreachable"}
	case opcodeEvent:
		detail := name + ": empty backends" + eventOptions(c.Userdata)
		return Punt{RaisesEvent, "which raises an empty-backends event and drops them", detail}
	}
	return Punt{Drops, "with " + name, name}
}

// eventOptions prints the strings after the opcode, its padding and the event's type.
func eventOptions(userdata []byte) string {
	names := map[uint16]string{1: "vip", 2: "protocol", 3: "load balancer"}
	var text strings.Builder
	for rest := userdata[min(12, len(userdata)):]; len(rest) >= 4; {
		end := min(4+int(binary.BigEndian.Uint16(rest[2:])), len(rest))
		if name, ok := names[binary.BigEndian.Uint16(rest)]; ok {
			fmt.Fprintf(&text, ", %s %s", name, rest[4:end])
		}
		rest = rest[end:]
	}
	return text.String()
}
