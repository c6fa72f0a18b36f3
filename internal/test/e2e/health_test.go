package e2e

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

const checkedVIP = "172.30.0.1:80"

// A healthLab has one subnet behind a router, with a client and two servers.
type healthLab struct {
	lab
	machines []ovntest.Machine
}

func startHealthLab(t *testing.T, backends string) *healthLab {
	t.Helper()
	l := &healthLab{lab: start(t, ovntest.Config{Empty: true})}
	l.nb("lr-add router", "ls-add lan", "lrp-add router down 0a:00:00:00:00:01 10.0.0.1/24",
		"lsp-add lan up", "set Logical_Switch_Port up type=router addresses=router options:router-port=down",
		"lb-add web "+checkedVIP+" "+backends+" tcp", "ls-lb-add lan web")
	for name, host := range map[string]int{"client": 10, "first": 20, "second": 21} {
		mac, address := fmt.Sprint("0a:00:00:00:00:", host), fmt.Sprintf("10.0.0.%d/24", host)
		l.machines = append(l.machines, l.addMachine("lan", name, mac, address))
	}
	return l
}

// probe gives the VIP a health check whose probes time out after so many seconds.
func (l *healthLab) probe(timeout int, mappings string) {
	l.t.Helper()
	l.nb(fmt.Sprintf(`--id=@check create Load_Balancer_Health_Check vip="%s" `+
		"options:interval=3600 options:timeout=%d options:failure_count=1", checkedVIP, timeout),
		"set Load_Balancer web health_check=@check")
	l.remap(mappings)
}

func (l *healthLab) remap(mappings string) {
	l.t.Helper()
	l.nb("clear Load_Balancer web ip_port_mappings") // or 25.03 goes on with the old source
	l.Sync()
	l.nb("set Load_Balancer web ip_port_mappings={" + mappings + "}")
	l.Sync()
	for _, monitor := range l.monitors() {
		l.Run("ovn-sbctl", "clear", "Service_Monitor", monitor, "status") // new releases begin with offline
	}
	l.Sync()
}

func (l *healthLab) monitors(conditions ...string) []string {
	l.t.Helper()
	find := []string{"--bare", "--columns=_uuid", "find", "Service_Monitor"}
	return strings.Fields(l.Run("ovn-sbctl", append(find, conditions...)...))
}

// dial has the client connect, knowing no neighbour yet.
func (l *healthLab) dial(to string) ovntest.Handshake {
	l.t.Helper()
	l.SetMachines(l.machines...)
	l.Sync()
	return l.Connect(ovntest.Packet{From: netip.MustParseAddr("10.0.0.10"), To: to})
}

// healthWarning returns the one warning that has some words.
func (l *healthLab) healthWarning(words string) (found diff.Finding) {
	l.t.Helper()
	report := l.check()
	for _, f := range report.Findings {
		if f.Severity == diff.Warning && strings.Contains(f.Message, words) {
			require.Empty(l.t, found.Message, "%s", report)
			found = f
		}
	}
	require.Equal(l.t, checkedVIP, found.VIP, "%s", report)
	assert.Equal(l.t, diff.Northbound, found.Layer)
	return found
}

func (l *healthLab) requireHealed() {
	l.t.Helper()
	require.True(l.t, l.dial(checkedVIP).Answered)
	l.Sync()
	require.Empty(l.t, warningsOf(l.requireOK()))
}

func TestAMappingThatNamesAnotherPort(t *testing.T) {
	t.Parallel()
	l := startHealthLab(t, "10.0.0.20:8080")
	l.probe(3600, `"10.0.0.20"="frist:10.0.0.2"`)
	require.False(t, l.dial(checkedVIP).Answered)
	f := l.healthWarning(`"frist", which does not exist (first has it)`)
	assert.Equal(t, diff.BackendUnreachable, f.Kind)
	assert.Contains(t, f.Remedy, "Name the backend's own port")

	l.remap(`"10.0.0.20"="second:10.0.0.2"`)
	require.True(t, l.dial(checkedVIP).Answered)
	assert.Equal(t, diff.SuspectConfig, l.healthWarning(`"second", which does not have that address`).Kind)

	l.remap(`"10.0.0.20"="first:10.0.0.2"`)
	l.requireHealed()
}

func TestACheckedBackendWhosePortIsDisabled(t *testing.T) {
	t.Parallel()
	l := startHealthLab(t, "10.0.0.20:8080")
	l.probe(3600, `"10.0.0.20"="first:10.0.0.2"`)
	l.nb("lsp-set-enabled first disabled")
	require.False(t, l.dial(checkedVIP).Answered)
	assert.Contains(t, warningsOf(l.requireOK()), "backend-unreachable "+checkedVIP)
}

func TestAProbesSourceThatIsInUse(t *testing.T) {
	t.Parallel()
	l := startHealthLab(t, "10.0.0.20:8080")
	l.probe(3600, `"10.0.0.20"="first:10.0.0.21"`)
	require.False(t, l.dial("10.0.0.21:22").Answered)
	assert.Contains(t, l.healthWarning("10.0.0.21 is the address of second").Remedy, "a free address")

	l.remap(`"10.0.0.20"="first:10.0.0.1"`)
	require.False(t, l.dial(checkedVIP).Answered)
	l.healthWarning("lose their router")

	// Newer releases then probe with the router's own MAC.
	l.nb("set Logical_Router router options:chassis=node1", "lr-lb-add router web")
	l.remap(`"10.0.0.20"="first:10.0.0.1"`)
	if l.dial(checkedVIP).Answered {
		l.requireHealed()
	} else {
		l.healthWarning("lose their router")
	}

	// A port that only reserves the address loses nothing.
	l.NBCtl("lsp-add", "lan", "reserved", "--", "lsp-set-type", "reserved", "localport",
		"--", "lsp-set-addresses", "reserved", "0a:00:00:00:00:02 10.0.0.2")
	l.remap(`"10.0.0.20"="first:10.0.0.2"`)
	require.True(t, l.dial("10.0.0.21:22").Answered)
	l.requireHealed()
}

func TestAffinityToAnOfflineBackend(t *testing.T) {
	t.Parallel()
	l := startHealthLab(t, "10.0.0.20:8080,10.0.0.21:8080")
	l.nb("set Load_Balancer web options:affinity_timeout=3600")
	l.probe(3600, `"10.0.0.20"="first:10.0.0.2","10.0.0.21"="second:10.0.0.2"`)
	chosen, other := l.dial(checkedVIP).Backend, netip.MustParseAddrPort("10.0.0.20:8080")
	if chosen == other {
		other = netip.MustParseAddrPort("10.0.0.21:8080")
	}
	setStatus := func(backend netip.AddrPort, status string) {
		l.Run("ovn-sbctl", "set", "Service_Monitor", l.monitors("ip=" + backend.Addr().String())[0], "status="+status)
		l.Sync()
	}

	setStatus(other, "offline")
	l.requireHealed() // nobody is remembered for that one

	setStatus(other, "online")
	setStatus(chosen, "offline")
	if l.dial(checkedVIP).Backend != chosen {
		l.requireHealed() // this release forgets the clients
		return
	}
	f := l.healthWarning("affinity still sends 10.0.0.10 to " + chosen.String())
	assert.Contains(t, f.Remedy, "Take the backend out")

	l.nb("--may-exist lb-add web " + checkedVIP + " " + other.String() + " tcp")
	require.Equal(t, other, l.dial(checkedVIP).Backend)
	l.requireHealed()
}

func TestPortsThatCannotBeProbed(t *testing.T) {
	t.Parallel()
	for portType, build := range map[string]func(*healthLab){
		"external": func(l *healthLab) {
			l.Run("ovs-vsctl", "add-br", "br-rack", "--", "add-port", "br-rack", "metal",
				"--", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=rack:br-rack")
			l.nb("lsp-add lan rack", "set Logical_Switch_Port rack type=localnet addresses=unknown options:network_name=rack",
				"--id=@node create HA_Chassis chassis_name=node1", "--id=@group create HA_Chassis_Group name=racks ha_chassis=@node",
				"set Logical_Switch_Port server type=external ha_chassis_group=@group")
			awaitPort(l.t, l.Node, "patch-br-int-to-rack", true)
			l.machines = append(l.machines, ovntest.Machine{
				Interface: "metal", MAC: "0a:00:00:00:00:30", Address: netip.MustParsePrefix("10.0.0.30/24"),
			})
		},
		"virtual": func(l *healthLab) {
			l.nb("set Logical_Switch_Port server type=virtual options:virtual-ip=10.0.0.30 options:virtual-parents=first")
			l.Sync()
			l.Control(ovntest.Switch, "netdev-dummy/receive", "first", "eth(src=0a:00:00:00:00:20,dst=ff:ff:ff:ff:ff:ff),"+
				"eth_type(0x0806),arp(sip=10.0.0.30,tip=10.0.0.30,op=1,sha=0a:00:00:00:00:20,tha=00:00:00:00:00:00)")
			l.Run("ovn-sbctl", "wait-until", "Port_Binding", "server", "virtual_parent=first")
			l.machines = append(l.machines, ovntest.Machine{
				Interface: "first", MAC: "0a:00:00:00:00:20", Address: netip.MustParsePrefix("10.0.0.30/24"),
				Gateway: netip.MustParseAddr("10.0.0.1"),
			})
		},
	} {
		t.Run(portType, func(t *testing.T) {
			t.Parallel()
			l := startHealthLab(t, "10.0.0.30:8080")
			l.NBCtl("lsp-add", "lan", "server", "--", "lsp-set-addresses", "server", "0a:00:00:00:00:30 10.0.0.30")
			build(l)
			require.True(t, l.dial(checkedVIP).Answered)

			l.probe(2, `"10.0.0.30"="server:10.0.0.2"`)
			server := l.machines[len(l.machines)-1]
			eventually(t, func(context.Context) error {
				l.answerProbe(server.Interface, server.Address.Addr(), netip.MustParseAddr("10.0.0.2"))
				if len(l.monitors("status=offline")) == 0 {
					return errors.New("the backend is not offline")
				}
				return nil
			})
			require.False(t, l.dial(checkedVIP).Answered)
			assert.Contains(t, l.healthWarning("its port server is "+portType).Remedy, "Remove the VIP's health check")

			l.nb("clear Load_Balancer web health_check")
			require.True(t, l.dial(checkedVIP).Answered)
			assert.NotContains(t, l.requireOK().String(), "health check")
		})
	}
}

// answerProbe answers the latest health probe that a backend got from a source, as
// a host does: directly on its subnet, and otherwise by its router.
func (l lab) answerProbe(iface string, backend, source netip.Addr) {
	l.t.Helper()
	const ethernet, ip, tcp, routerMAC = 14, 20, 20, "0a:58:0a:f4:01:01"
	pcap, err := os.ReadFile(filepath.Join(l.Dir, iface+".pcap"))
	require.NoError(l.t, err)
	at := strings.LastIndex(string(pcap), string(source.AsSlice())+string(backend.AsSlice())) - 12 - ethernet
	if at < 0 || at+ethernet+ip+tcp > len(pcap) {
		return
	}
	probe := pcap[at:][:ethernet+ip+tcp]
	to := probe[6:12]
	if !netip.PrefixFrom(backend, 24).Contains(source) {
		to, _ = net.ParseMAC(routerMAC) // a constant
	}
	segment := probe[ethernet+ip:]
	answer := slices.Concat(to, probe[:6], probe[12:26], backend.AsSlice(), source.AsSlice(), segment[2:4], segment[:2], make([]byte, 4),
		binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(segment[4:])+1), []byte{0x50, 0x12, 0xff, 0xff, 0, 0, 0, 0})
	l.Control(ovntest.Switch, "netdev-dummy/receive", iface, fmt.Sprintf("%x", answer))
}

func TestAHealthCheckThatCannotPass(t *testing.T) {
	t.Parallel()
	l, web := startWired(t), ovntest.Packet{To: "172.30.0.1:80"}
	balancer := wiredServices[0].LoadBalancer()
	probeFrom := func(source, status string) {
		l.nb(fmt.Sprintf(`set Load_Balancer %s ip_port_mappings={"10.244.1.6"="pod3:%s"}`, balancer, source))
		eventually(t, func(context.Context) error {
			l.answerProbe("pod3", l.Pod(3).IPv4, netip.MustParseAddr(source))
			if got := l.Run("ovn-sbctl", "--bare", "--columns=status", "list", "Service_Monitor"); strings.TrimSpace(got) != status {
				return errors.New("the monitor's status is " + got)
			}
			return nil
		})
		l.Sync()
	}
	l.nb(`--id=@check create Load_Balancer_Health_Check vip="172.30.0.1:80" options:interval=1 options:timeout=2 options:failure_count=1 options:success_count=1`,
		"set Load_Balancer "+balancer+" health_check=@check")

	probeFrom("10.99.0.2", "offline")
	require.False(t, l.works(web))
	f := l.requireWarning(web.To, diff.BackendUnreachable)
	assert.Contains(t, f.Message, "every backend is offline")
	assert.Contains(t, f.Message, "10.99.0.2")
	assert.Contains(t, f.Remedy, "a free address of the backend's subnet")
	l.newAlbum("health").add("the probe cannot work")

	// One answered probe must last, since the test stops answering.
	l.nb("set Load_Balancer_Health_Check " + strings.TrimSpace(l.NBCtl("--bare", "--columns=_uuid", "list", "Load_Balancer_Health_Check")) + " options:failure_count=3600")
	l.nb("clear Load_Balancer " + balancer + " ip_port_mappings") // or 25.03 goes on with the old source
	l.Sync()
	probeFrom("10.244.1.2", "online")
	require.True(t, l.works(web))
	assert.Empty(t, warningsOf(l.requireOK()))
}
