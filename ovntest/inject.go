package ovntest

import "encoding/hex"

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
	n.Control(Switch, "revalidator/purge")
	n.Control(Switch, "dpctl/flush-conntrack")
}
