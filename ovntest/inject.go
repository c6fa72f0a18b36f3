package ovntest

import (
	"encoding/hex"
	"errors"
)

// inject has a port receive a frame, and returns once the node has forwarded it.
func (n *Node) inject(f frame) {
	n.t.Helper()
	n.Control(Switch, "netdev-dummy/receive", f.port, hex.EncodeToString(f.encode()))
	n.Control(Switch, "version") // its main loop forwards the frame before it answers again
}

// forgetConnections empties the datapath.
func (n *Node) forgetConnections() {
	n.t.Helper()
	n.Control(Switch, "dpctl/ct-disable-tcp-seq-chk") // not all injected segments have sequence numbers
	n.purgeDatapath(func(command string) string { return n.Control(Switch, command) })
	n.Control(Switch, "dpctl/flush-conntrack")
}

// purgeDatapath removes the cached flows, which may be older than the bridge's. One
// purge is not enough: it passes over a flow that a revalidator thread holds just then.
func (n *Node) purgeDatapath(control func(command string) string) {
	n.t.Helper()
	n.waitFor("an empty datapath", func() error {
		control("revalidator/purge")
		if left := control("dpctl/dump-flows"); left != "" {
			return errors.New(left)
		}
		return nil
	})
}
