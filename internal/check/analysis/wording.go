package analysis

import (
	"fmt"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// Unreadable says why a walk that ended Uninterpreted or Looped proves nothing.
func Unreadable(w *openflow.Walk) string {
	if w.End == openflow.Looped {
		return fmt.Sprintf("the flows loop: the packet's way is longer than %d tables", openflow.MaxSteps)
	}
	return fmt.Sprintf("a flow on the packet's way, in table %d, has %.80s, which ovnverify does not interpret",
		w.Last.Table, w.Opaque)
}

// Refused is the message for a VIP that OVN does not accept.
func Refused(v *expect.VIP) string { return "OVN installs nothing for this entry: " + v.Problem }
