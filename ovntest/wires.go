package ovntest

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

// wires carry the machines' frames to the nodes and back. They wait only
// on what the daemons answer, so a frame that has not arrived is lost.
type wires struct {
	nodes []*Node
	// switches are connections to each node's ovs-vswitchd.
	switches map[*Node]rpcConn
	queued   []queuedFrame
	// drained is the tunnel's traffic when it was last seen empty.
	drained [2]traffic
}

type queuedFrame struct {
	to   socket
	data []byte
}

func (n *Node) openWires() *wires {
	n.t.Helper()
	w := &wires{nodes: n.nodes(), switches: map[*Node]rpcConn{}}
	for _, node := range w.nodes {
		if node.cables == nil {
			n.t.Fatalf("ovntest: every node needs SetMachines before Connect")
		}
		socket, err := node.controlSocket(Switch)
		if err == nil {
			w.switches[node], err = dialRPC(socket)
		}
		if err != nil {
			n.t.Fatalf("ovntest: %s: %v", Switch, err)
		}
	}
	return w
}

func (w *wires) close() {
	for _, conn := range w.switches {
		conn.Close()
	}
}

func (w *wires) control(node *Node, command string, args ...string) string {
	out, err := ask[string](w.switches[node], command, append([]string{}, args...))
	if err != nil {
		node.t.Fatalf("ovntest: %s: %s: %v", Switch, command, err)
	}
	return out
}

var ruleCount = regexp.MustCompile(`rules:\d+`)

// countFlows returns a text that changes when a bridge learns a flow.
func (w *wires) countFlows() (counts string) {
	for _, node := range w.nodes {
		counts += ruleCount.FindString(w.control(node, "memory/show"))
	}
	return counts
}

func (w *wires) queue(to socket, data []byte) { w.queued = append(w.queued, queuedFrame{to, data}) }

// carry sends the queued frames, and those that hear queues in turn, until
// there are no more. It reports whether any was sent.
func (w *wires) carry(hear func(socket, frame)) (sent bool) {
	// A dummy port drops what its queue of 100 cannot hold, and a frame may cross the tunnel more than once.
	const batch = 40
	// A loop in the network would keep frames going for ever.
	const mostRounds = 200
	for range mostRounds {
		count := min(batch, len(w.queued))
		w.inject(w.queued[:count])
		w.queued, sent = w.queued[count:], sent || count > 0
		w.drainTunnel()
		for _, node := range w.nodes {
			w.collect(node, hear)
		}
		if len(w.queued) == 0 {
			return sent
		}
	}
	w.queued = nil
	return sent
}

// inject returns once the nodes have forwarded the frames.
func (w *wires) inject(frames []queuedFrame) {
	for _, node := range w.nodes {
		var ports []string
		byPort := map[string][]string{}
		for _, f := range frames {
			if f.to.node != node {
				continue
			}
			if byPort[f.to.port] == nil {
				ports = append(ports, f.to.port)
			}
			byPort[f.to.port] = append(byPort[f.to.port], hex.EncodeToString(f.data))
		}
		// Each answer is a turn of the main loop, and each turn takes one frame from each port.
		turns := 0
		for _, port := range ports {
			w.control(node, "netdev-dummy/receive", append([]string{port}, byPort[port]...)...)
			turns = max(turns-1, len(byPort[port]))
		}
		for range turns {
			w.control(node, "version")
		}
	}
}

// drainTunnel returns once no frame is between the nodes.
func (w *wires) drainTunnel() {
	if len(w.nodes) == 1 {
		return
	}
	// A frame is written in one turn, read in two, and forwarded in one.
	const turnsToCross = 5
	for quiet := 0; quiet < turnsToCross; quiet++ {
		before := w.crossed()
		if before == w.drained {
			return
		}
		for i, node := range w.nodes {
			if before[i] != w.drained[i] || before[1-i].sent != before[1-i].arrived {
				w.control(node, "version")
			}
		}
		after := w.crossed()
		if after != before {
			quiet = 0
		} else if after[0].sent == after[0].arrived && after[1].sent == after[1].arrived {
			break
		}
	}
	w.drained = w.crossed()
}

// traffic is how much has entered the tunnel towards one node, and how much has come out there.
type traffic struct{ sent, arrived int64 }

func (w *wires) crossed() (to [2]traffic) {
	for i, node := range w.nodes {
		to[i] = traffic{size(w.nodes[1-i].pcap(tunnelPort + "-out")), size(node.pcap(tunnelPort + "-in"))}
	}
	return to
}

func (w *wires) collect(node *Node, hear func(socket, frame)) {
	var ports []string
	for _, m := range node.machines {
		ports = append(ports, m.Interface)
	}
	for _, port := range slices.Compact(ports) {
		for _, data := range node.left(port) {
			if f := parseFrame(data); f.protocol != "" {
				hear(socket{node, port}, f)
			}
		}
	}
	for port, far := range node.cables {
		for _, data := range node.left(port) {
			w.queue(far, data)
		}
	}
}

// echoPort is the integration bridge's own port, which OVN does not use.
const echoPort = "br-int"

// echoRequest is OpenFlow 1.3 that hands ovn-controller a TCP segment, and
// asks for a reset out of the bridge's own port. That needs none of the flows.
const echoRequest = "0400000800000001" + // hello
	"040d007e00000002" + "ffffffff" + "fffffffd" + "0030000000000000" + // a packet-out from the controller, with
	"ffff0030000023200025000000000000" + "0003001c" + // the action controller(userdata=
	"0000000b00000000" + "00000010fffffffe0000000000000000" + "00000000" + // tcp_reset { output:LOCAL })
	"020000000002020000000001" + "0800" + "450000280000000040060000c0000201c0000202" +
	"0001000100000000000000005002000000000000" +
	"0414000800000003" // a barrier

// awaitControllers returns once ovn-controller has dealt with every packet that
// was punted so far. It takes them in order, so one more is sent after them.
func (w *wires) awaitControllers() {
	for _, node := range w.nodes {
		before := size(node.pcap(echoPort))
		if err := node.sendEchoRequest(); err != nil {
			node.t.Fatalf("ovntest: %v", err)
		}
		node.waitFor("ovn-controller to answer a packet", func() error {
			if size(node.pcap(echoPort)) == before {
				return errors.New("it has not")
			}
			return nil
		})
	}
}

func (n *Node) sendEchoRequest() error {
	request, err := hex.DecodeString(echoRequest)
	if err != nil {
		return err
	}
	conn, err := unixsocket.Dial(context.Background(), n.path("br-int.mgmt"))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := conn.Write(request); err != nil {
		return err
	}
	const errorMessage, barrierReply = 1, 21
	for header := make([]byte, 8); header[1] != barrierReply; {
		if _, err := io.ReadFull(conn, header); err != nil {
			return err
		}
		if header[1] == errorMessage {
			return errors.New("the bridge refuses a packet-out")
		}
		if _, err := io.CopyN(io.Discard, conn, int64(big.Uint16(header[2:]))-int64(len(header))); err != nil {
			return err
		}
	}
	return nil
}

// installLearnt waits until what ovn-controller has learnt from packets is in
// every node's flows, and reports whether there was anything new.
func (n *Node) installLearnt() (found bool) {
	n.t.Helper()
	for _, zone := range n.zones() {
		for {
			for _, node := range n.nodes() {
				node.Control(Controller, "version") // its main loop writes the rows before it answers again
				node.Control(Controller, "version")
			}
			rows := zone.learntRows()
			if rows == zone.learnt {
				break
			}
			zone.Sync()
			zone.learnt, found = rows, true
		}
	}
	return found
}

// zones returns the nodes that have databases.
func (n *Node) zones() []*Node {
	if n.central.zoned {
		return n.nodes()
	}
	return []*Node{n.central}
}

// learntRows returns, as one text, the southbound rows that packets write.
func (n *Node) learntRows() string {
	n.t.Helper()
	results, err := call[[]struct{ Rows []json.RawMessage }](strings.TrimPrefix(n.SB, "unix:"), "transact",
		[]json.RawMessage{
			quote("OVN_Southbound"),
			[]byte(`{"op":"select","table":"MAC_Binding","where":[],"columns":["_uuid","mac"]}`),
			[]byte(`{"op":"select","table":"FDB","where":[],"columns":["_uuid","port_key"]}`),
			[]byte(`{"op":"select","table":"Service_Monitor","where":[],"columns":["_uuid","status"]}`),
			[]byte(`{"op":"select","table":"Port_Binding","where":[["type","==","virtual"]],` +
				`"columns":["virtual_parent"]}`),
		})
	if err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}
	var rows []string
	for _, result := range results {
		for _, row := range result.Rows {
			rows = append(rows, string(row))
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, "")
}
