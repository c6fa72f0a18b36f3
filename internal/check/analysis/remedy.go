package analysis

import (
	"encoding/json"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Each remedy is tested against the real daemons, or only says where to look.
const (
	RemedyController = "Restart ovn-controller on this node. A recompute is not enough: it compares with its own memory, not with the bridge."
	RemedyNorthd     = "Check that ovn-northd is running and active (ovn-appctl -t ovn-northd status). If it is, run: ovn-appctl -t ovn-northd inc-engine/recompute"
	RemedyCollect    = "Collect it again with \"ovnverify capture\" on the node."
	RemedyDuplicate  = "Remove the VIP from all but one of them."
	RemedyInherited  = "Attach a load balancer to the switch itself: ovn-northd does not set up NAT for inherited ones alone."
)

// A mismatch that never stayed the same for long enough gets these.
const (
	MessageConverging = "it was changing while it was checked; in the last sample, "
	RemedyConverging  = "Check it again when it is quiet."
)

// Command quotes a command line, since its words come from a database.
func Command(words ...string) string {
	for i, word := range words {
		words[i] = plaintext.Line(word)
	}
	return shellquote.Join(words...)
}

// ovsdbString quotes text as ovn-nbctl reads a key or a value.
func ovsdbString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// Refused is the message for a VIP that OVN does not accept.
func Refused(v *expect.VIP) string { return "OVN installs nothing for this entry: " + v.Problem }

// RemedyEntry says how to correct such a VIP.
func RemedyEntry(v *expect.VIP) string { return ByOwner(v.LB, correctRow(v), ServiceSeeLog) }

func correctRow(v *expect.VIP) string {
	const advice = "Correct it where the load balancer is managed"
	if v.LB.UUID == "" {
		return advice + "."
	}
	if tidy := strings.Join(endpoint.Strings(v.Backends), ","); v.Tolerated && !v.LB.Template && ovnnb.ParseVIP(v.Key, tidy).Problem == "" {
		return advice + ", or: " + Command("ovn-nbctl", "set", "Load_Balancer", v.LB.UUID, "vips:"+ovsdbString(v.Key)+"="+ovsdbString(tidy))
	}
	return advice + "; IPv6 with a port needs brackets. To see the row: " + Command("ovn-nbctl", "list", "Load_Balancer", v.LB.UUID)
}
