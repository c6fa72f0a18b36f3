package diff

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// The first four bytes of a punt's userdata tell ovn-controller what to do.
// OVN only ever appends to them.
const (
	opcodeLog    = 0x07
	opcodeEvent  = 0x0f
	opcodeReject = 0x16
)

var opcodeNames = strings.Fields(`ARP PUT_ARP PUT_DHCP_OPTS ND_NA PUT_ND PUT_DHCPV6_OPTS DNS_LOOKUP LOG
	PUT_ND_RA_OPTS ND_NS ICMP TCP_RESET ND_NA_ROUTER PUT_ICMP4_FRAG_MTU ICMP4_ERROR EVENT
	IGMP BIND_VPORT HANDLE_SVC_CHECK DHCP6_SERVER ICMP6_ERROR PUT_ICMP6_FRAG_MTU REJECT BFD_MSG
	SCTP_ABORT PUT_FDB ACTIVATION_STRATEGY SPLIT_BUF_ACTION DHCP_RELAY_REQ_CHK DHCP_RELAY_RESP_CHK`)

type punt struct {
	// handling is Drops for a punt that no load balancer makes.
	handling Handling
	effect   string // completes "sent to the controller, "
	detail   string
}

func opcode(c *openflow.Controller) (uint32, bool) {
	if len(c.Userdata) < 4 {
		return 0, false
	}
	return binary.BigEndian.Uint32(c.Userdata), true
}

func isLog(c *openflow.Controller) bool {
	code, ok := opcode(c)
	return ok && code == opcodeLog
}

func decodePunt(c *openflow.Controller) punt {
	code, ok := opcode(c)
	if !ok {
		return punt{Drops, "which has no instruction for them", "no userdata"}
	}
	name := fmt.Sprintf("opcode %#02x", code)
	if int(code) < len(opcodeNames) {
		name += " " + opcodeNames[code]
	}
	switch code {
	case opcodeReject:
		return punt{Rejects, "which rejects them", name + ": answer with a TCP reset or ICMP unreachable"}
	case opcodeEvent:
		return punt{RaisesEvent, "which raises an empty-backends event and drops them", name + ": empty backends" + eventOptions(c.Userdata)}
	}
	return punt{Drops, "with " + name, name}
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
