package ovntest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// TB is the part of testing.TB that a node needs. GinkgoT() has it too.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Config describes a node. The zero value works.
type Config struct {
	// Name is the chassis and its switch. The default is "node1".
	Name string
	// Pods is how many ports the switch has, at most 250. The default is 2.
	Pods int
	// Empty leaves out the topology and its pods, for a test that builds a
	// network of its own. See [Node.SetMachines].
	Empty bool
	// Interconnect, with Empty, gives the node of [Node.StartRemote] databases of
	// its own, and makes each chassis known to the other's as a remote one.
	Interconnect bool
}

// A Node is a running chassis. Its methods fail the test on any error, so
// call them from the test's goroutine.
type Node struct {
	// Name is the chassis.
	Name string
	// Dir holds the sockets, database files and logs.
	Dir string
	// NB, SB and OVS are the addresses of the three databases.
	NB, SB, OVS string

	t       TB
	install installation
	central *Node // where the northbound and southbound servers and northd run
	remote  *Node
	zoned   bool // the remote node has databases of its own
	subnet  int
	pods    int
	daemons map[Daemon]*process
	// floating are the announced addresses of all nodes. Only the first node has them.
	floating []host
	// machines are the caller's own hosts on this node.
	machines []*machine
	// cables say where each of some interfaces leads.
	cables map[string]socket
	// sequence is the last sequence number of a machine's connection. Only the first node has it.
	sequence uint32
	// learnt are the zone's learnt rows when they were last known to be installed.
	learnt string
	// pcapRead is how much of each port's traffic has been seen.
	pcapRead map[string]int64
}

// patience bounds every wait. It is long because a node may hold 25,000 Services.
const patience = 5 * time.Minute

// Start brings a node up and waits until its pods can send.
func Start(t TB, config Config) *Node {
	t.Helper()
	install, err := findInstallation()
	if err != nil && os.Getenv("OVNVERIFY_REQUIRE_OVN") != "" {
		t.Fatalf("%v", err)
	} else if err != nil {
		t.Skipf("%v; \"make test\" in ovnverify fetches it, or set OVNVERIFY_OVN_PREFIX", err)
	}
	if config.Pods < 0 || config.Pods > mostPods || config.Name == remoteName {
		t.Fatalf("ovntest: a node has at most 250 pods and is not named %q; got %+v", remoteName, config)
	}
	if config.Interconnect && !config.Empty {
		t.Fatalf("ovntest: Interconnect needs Empty, since the topology is that of one zone")
	}

	n := newNode(t, install, cmp.Or(config.Name, "node1"), 1, cmp.Or(config.Pods, 2))
	n.central, n.zoned = n, config.Interconnect
	n.startZone()
	if config.Empty {
		n.pods = 0
	} else {
		n.buildNetwork()
	}
	n.startChassis()
	return n
}

// StartRemote brings up the topology's second chassis, on the same databases.
// A Unix socket carries the tunnel between the two.
func (n *Node) StartRemote() *Node {
	n.t.Helper()
	remote := newNode(n.t, n.install, remoteName, 2, n.pods)
	remote.central = n
	remote.NB, remote.SB = n.NB, n.SB
	if n.zoned {
		remote.startZone()
	}
	remote.startChassis()
	if n.zoned {
		n.addRemoteChassis(remote)
		remote.addRemoteChassis(n)
	}
	n.wireTo(remote, "pstream=punix:")
	remote.wireTo(n, "stream=unix:")
	n.remote = remote
	return remote
}

func newNode(t TB, install installation, name string, subnet, pods int) *Node {
	t.Helper()
	// Not t.TempDir, whose long names overflow a socket's address.
	dir, err := os.MkdirTemp("", "ovn")
	if err != nil {
		t.Fatalf("ovntest: %v", err)
	}
	n := &Node{Name: name, Dir: dir, t: t, install: install, subnet: subnet, pods: pods, daemons: map[Daemon]*process{}}
	n.pcapRead = map[string]int64{}
	n.OVS = "unix:" + n.path("db.sock")
	t.Cleanup(n.close)
	return n
}

func (n *Node) close() {
	for daemon, p := range n.daemons {
		if n.t.Failed() {
			log, _ := os.ReadFile(n.path(string(daemon) + ".log")) // it may not have got that far
			n.t.Logf("end of %s's %s.log:\n%s", n.Name, daemon, log[max(0, len(log)-600):])
		}
		p.kill()
	}
	if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Logf("ovntest: %v", err)
	}
}

func (n *Node) path(name string) string { return filepath.Join(n.Dir, name) }

// Env returns the variables that point OVN's tools, and ovnverify, at n.
func (n *Node) Env() []string {
	env := []string{"PATH=" + n.install.searchPath(), "OVN_NB_DB=" + n.NB, "OVN_SB_DB=" + n.SB}
	for _, name := range []string{"RUN", "LOG", "DB", "SYSCONF"} {
		env = append(env, "OVS_"+name+"DIR="+n.Dir, "OVN_"+name+"DIR="+n.Dir)
	}
	return env
}

// Command returns a command that runs a program in n's environment. Unlike
// the other methods, any goroutine may call it.
func (n *Node) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, n.install.program(program), args...)
	cmd.Env = n.Env() // and nothing inherited, which could point a tool at a real node
	return cmd
}

// Run runs one of OVN's or Open vSwitch's programs and returns its output.
func (n *Node) Run(program string, args ...string) string {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := n.Command(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		n.t.Fatalf("ovntest: %s %.300s: %v: %s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// NBCtl runs ovn-nbctl.
func (n *Node) NBCtl(args ...string) string {
	n.t.Helper()
	return n.Run("ovn-nbctl", args...)
}

// OFCtl runs ovs-ofctl with OpenFlow 1.5.
func (n *Node) OFCtl(args ...string) string {
	n.t.Helper()
	return n.Run("ovs-ofctl", append([]string{"-O", "OpenFlow15"}, args...)...)
}

// Sync waits until every chassis has installed the northbound database as it
// is now. It does not return while a daemon on the way is paused or stopped.
func (n *Node) Sync() {
	n.t.Helper()
	if n.syncDirectly() != nil { // the test may have moved the database, or put it in a cluster
		n.NBCtl("--wait=hv", "sync")
	}
}

// syncDirectly does what ovn-nbctl would, without the cost of a process.
func (n *Node) syncDirectly() error {
	type result struct {
		Error string
		Rows  []struct {
			Config int64 `json:"nb_cfg"`
		}
	}
	transact := func(operations ...json.RawMessage) (last result, err error) {
		params := append([]json.RawMessage{quote("OVN_Northbound")}, operations...)
		results, err := call[[]result](strings.TrimPrefix(n.NB, "unix:"), "transact", params)
		for _, last = range results {
			if last.Error != "" {
				return last, errors.New(last.Error)
			}
		}
		return last, err
	}
	raised, err := transact(
		[]byte(`{"op":"mutate","table":"NB_Global","where":[],"mutations":[["nb_cfg","+=",1]]}`),
		[]byte(`{"op":"select","table":"NB_Global","where":[],"columns":["nb_cfg"]}`))
	if err != nil || len(raised.Rows) != 1 {
		return cmp.Or(err, errors.New("the database is not initialised"))
	}
	_, err = transact(fmt.Appendf(nil,
		`{"op":"wait","table":"NB_Global","where":[["hv_cfg",">=",%d]],"columns":["nb_cfg"],"until":"!=","rows":[]}`,
		raised.Rows[0].Config))
	return err
}

// waitFor polls until ready returns nil.
func (n *Node) waitFor(what string, ready func() error) {
	n.t.Helper()
	deadline := time.Now().Add(patience)
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for err := ready(); err != nil; err = ready() {
		if now := <-poll.C; now.After(deadline) {
			n.t.Fatalf("ovntest: waiting for %s: %v", what, err)
		}
	}
}

func (n *Node) startDatabase(daemon Daemon, name, schema string) {
	n.t.Helper()
	file, socket := n.path(name+".db"), n.path(name+".sock")
	if daemon == LocalDB {
		socket = n.path("db.sock")
	}
	n.Run("ovsdb-tool", "create", file, n.install.find(schema+".ovsschema", "share"))
	n.Spawn(daemon, "ovsdb-server", "--remote=punix:"+socket, file)
}

func (n *Node) startZone() {
	n.t.Helper()
	n.NB, n.SB = "unix:"+n.path("ovnnb_db.sock"), "unix:"+n.path("ovnsb_db.sock")
	n.startDatabase(NorthboundDB, "ovnnb_db", "ovn/ovn-nb")
	n.startDatabase(SouthboundDB, "ovnsb_db", "ovn/ovn-sb")
	n.NBCtl("init")
	n.Spawn(Northd, "ovn-northd", "--ovnnb-db="+n.NB, "--ovnsb-db="+n.SB)
}

func (n *Node) startChassis() {
	n.t.Helper()
	n.startDatabase(LocalDB, "conf", "openvswitch/vswitch")
	n.Run("ovs-vsctl", "--no-wait", "init", "--", "set", "Open_vSwitch", ".",
		"external_ids:system-id="+n.Name, "external_ids:hostname="+n.Name, "external_ids:ovn-remote="+n.SB,
		"external_ids:ovn-encap-type=geneve", "external_ids:ovn-encap-ip="+n.tunnelAddress(),
		"external_ids:ovn-monitor-all=true")
	n.Spawn(Switch, "ovs-vswitchd", "--enable-dummy=system", "--disable-system", "--disable-system-route")
	n.buildBridge()
	n.Spawn(Controller, "ovn-controller")
	if n.pods > 0 {
		n.NBCtl("wait-until", "Logical_Switch_Port", n.podName(n.pods-1), "up=true")
	} else {
		n.Run("ovn-sbctl", "wait-until", "Chassis_Private", n.Name)
	}
	n.Sync()
}
