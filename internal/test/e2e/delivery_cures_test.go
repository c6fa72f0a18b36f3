package e2e

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// runCures runs each command that the node's report advises, as it is printed.
func (l lab) runCures() {
	l.t.Helper()
	l.runCuresOf(l.check().Findings...)
}

func (l lab) runCuresOf(findings ...diff.Finding) {
	l.t.Helper()
	ran := map[string]bool{}
	for _, f := range findings {
		if _, line, ok := strings.Cut(f.Remedy, " To do that: "); ok && !ran[line] {
			words, err := shellquote.Split(line)
			require.NoError(l.t, err)
			l.Run(words[0], words[1:]...)
			ran[line] = true
		}
	}
	require.NotEmpty(l.t, ran, "%v", findings)
	l.Sync()
}

func TestTheCureForPortSecurityKeepsWhatItAdmitsAndWhatItStops(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 2})
	const mac, name = "0a:58:0a:f4:01:04", `it's a "pod"; $(true)`
	l.Run("ovs-vsctl", "set", "Interface", "pod1", `external_ids:iface-id="it's a \"pod\"; $(true)"`)
	l.nb("lsp-del pod1")
	l.NBCtl("lsp-add", "node1", name,
		"--", "lsp-set-addresses", name, mac+" 10.244.1.4 10.244.1.40 10.244.1.41 fd00:1::4",
		"--", "lsp-set-port-security", name, mac+" 10.244.1.40", mac+" fd00:1::4")
	l.NBCtl("wait-until", "Logical_Switch_Port", name, "up=true")
	for _, addr := range []string{"10.244.1.40", "10.244.1.41"} {
		l.Announce(l.Pod(1), netip.MustParseAddr(addr))
	}
	web := ovntest.Packet{To: "172.30.0.1:80"}
	l.add(service("web", web.To, "10.244.1.4:8080"))
	require.False(t, l.works(web))

	l.runCures()
	assert.True(t, l.works(web))
	l.requireOK()
	assert.True(t, l.works(ovntest.Packet{To: "10.244.1.40:80"}))
	assert.True(t, l.works(ovntest.Packet{To: "[fd00:1::4]:80"}))
	assert.False(t, l.works(ovntest.Packet{To: "10.244.1.41:80"}))
}

func TestTheCuresForALocalnetKeepItsOtherSettings(t *testing.T) {
	t.Parallel()
	l, server := start(t, ovntest.Config{}), ovntest.Packet{To: "172.30.0.4:80"}
	l.AddOutside()
	l.add(service("outside", server.To, "172.18.0.50:8080"))
	get := func(column string) string { return l.NBCtl("get", "Logical_Switch_Port", "uplink", column) }

	l.NBCtl("lsp-set-addresses", "uplink", "02:00:00:00:00:77 172.18.0.77")
	l.Sync()
	require.False(t, l.works(server))
	l.runCures()
	require.True(t, l.works(server))
	assert.Contains(t, get("addresses"), "172.18.0.77")

	l.endStartupDelay()
	l.nb("lsp-set-options uplink mcast_flood_reports=true")
	awaitPort(t, l.Node, "patch-br-int-to-uplink", false)
	require.False(t, l.works(server))
	f := l.requireCause(server.To, "node1", "the localnet port uplink names no network")
	assert.Equal(t, diff.Northbound, f.Layer)
	const command = "set Logical_Switch_Port PORT options:network_name=NAME"
	require.Contains(t, f.Remedy, command)
	l.nb(strings.NewReplacer("PORT", "uplink", "NAME", "physnet").Replace(command))
	awaitPort(t, l.Node, "patch-br-int-to-uplink", true)
	require.True(t, l.works(server))
	l.requireOK()
	assert.Contains(t, get("options"), "mcast_flood_reports")
}

func TestTheCureForAnInterfaceThatLostItsLabel(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	const vip = "172.30.0.1:80"
	l.nb("lb-add web "+vip+" 10.0.2.10:8080 tcp", "ls-lb-add lan1 web")
	l.SetMachines(machines...)
	for _, name := range []string{"vm1", "vm2"} {
		l.Run("ovs-vsctl", "set", "Interface", name, "external_ids:iface-id=another", "external_ids:owner=me")
		l.Run("ovn-sbctl", "wait-until", "Port_Binding", name, "chassis=[]")
		assert.Contains(t, l.traceAgrees("vm1", machines[0], vip).Reason, "does not have the port "+name+" as its iface-id")
		l.runCures()
		l.nb("wait-until Logical_Switch_Port " + name + " up=true")
		assert.EqualValues(t, "delivered", l.traceAgrees("vm1", machines[0], vip).Outcome)
		l.requireOK()
		assert.Contains(t, l.Run("ovs-vsctl", "get", "Interface", name, "external_ids"), "owner=me")
	}
}

func TestTheCureForPortSecurityThatDropsAdvertisements(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Empty: true})
	const target = "[fd00::20]:80"
	l.nb("ls-add lan")
	client := l.addMachine("lan", "client", "0a:00:00:00:00:10", "fd00::10/64")
	server := l.addMachine("lan", "server", "0a:00:00:00:00:20", "fd00::20/64")
	l.NBCtl("lsp-set-addresses", "server", server.MAC+" fd00::20", "unknown") // so that it answers for itself
	l.NBCtl("lsp-set-port-security", "server", server.MAC)
	l.SetMachines(client, server)
	way := l.traceAgrees("client", client, target)
	if way.Outcome == diff.WayDelivered {
		t.Skip("this release does not have the fault")
	}
	require.Contains(t, way.Reason, "lists only a MAC")
	l.runCuresOf(trace(t, l.config(), "client", target).Findings[0].Finding)
	assert.EqualValues(t, "delivered", l.traceAgrees("client", client, target).Outcome)
}

func TestPortSecurityThatStopsAClientsARP(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	const vip = "172.30.0.1:80"
	client := machines[0]
	l.nb("lb-add web "+vip+" 10.0.2.10:8080 tcp", "ls-lb-add lan1 web")
	l.NBCtl("lsp-set-port-security", "vm1", client.MAC+" 10.0.1.99")
	l.SetMachines(machines...)
	require.Contains(t, l.traceAgrees("vm1", client, vip).Reason, "the port security of vm1 does not admit")
	l.runCures()
	assert.EqualValues(t, "delivered", l.traceAgrees("vm1", client, vip).Outcome)
	assert.Equal(t, client.MAC+" 10.0.1.99\n"+client.MAC+" 10.0.1.99 10.0.1.10\n", l.NBCtl("lsp-get-port-security", "vm1"))

	l.remove(l.flows("arp_spa=10.0.1.10,")...)
	l.SetMachines(machines...)
	assert.Contains(t, l.traceAgrees("vm1", client, vip).Reason, "refuses an address that the database admits")
}

func TestALostFlowThatLetsNeighbourDiscoveryPassIsNoPolicy(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Empty: true})
	const target = "[fd00::20]:80"
	l.nb("ls-add lan", "lb-add web [fd02::1]:80 "+target+" tcp", "ls-lb-add lan web",
		"acl-add lan from-lport 1 ip drop", "acl-add lan from-lport 2 tcp allow-related")
	client := l.addMachine("lan", "client", "0a:00:00:00:00:10", "fd00::10/64")
	l.SetMachines(client, l.addMachine("lan", "server", "0a:00:00:00:00:20", "fd00::20/64"))
	l.Sync()
	l.remove(l.flows("priority=65532", "icmp_type=135")...)
	way := l.traceAgrees("client", client, target)
	assert.EqualValues(t, "broken", way.Outcome)
	assert.Contains(t, way.Reason, "has lost the flow that lets neighbour discovery pass")
	l.heal()
	assert.EqualValues(t, "delivered", l.traceAgrees("client", client, target).Outcome)
}

func TestAGatewayPortThatHasLostItsSwitch(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "192.0.2.80:80"
	l.nb("lb-add web "+vip+" 10.0.0.20:8080 tcp", "lr-lb-add router web", "ls-lb-add lan web", "lsp-del up-wan")
	require.False(t, l.connects(wanClient, vip))
	assert.Contains(t, l.requireWarning(vip, diff.VIPUnreachable).Message, "connected to the gateway port to-wan")
	l.nb("lsp-add wan up-wan", "set Logical_Switch_Port up-wan type=router addresses=router options:router-port=to-wan")
	awaitPort(t, l.Node, "patch-br-int-to-net", true)
	l.requireCured(wanClient, vip, "sync")
}

func TestAnInputFlowThatNamesNoDatapath(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 2}), ovntest.Packet{To: "172.30.0.1:80"}
	l.add(service("web", web.To, "10.244.1.4:8080"))
	for match, f := range l.countedFlows() { // which have their cookies
		if strings.HasSuffix(match, "table=0,priority=100,in_port="+l.ofport("pod0")) {
			l.put(f.flow, regexp.MustCompile(`set_field:\w+->metadata,`).ReplaceAllString(f.actions, ""))
		}
	}
	require.False(t, l.works(web))
	assert.Contains(t, l.check().String(), "the flow of the port pod0 leads to another tunnel key than that of switch node1")
	l.heal()
	require.True(t, l.works(web))
}

func TestFlowsThatSendAPacketRoundForEver(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 2}), ovntest.Packet{To: "172.30.0.1:80"}
	l.add(service("web", web.To, "10.244.1.4:8080"))
	output := l.flows("actions=output:" + l.ofport("pod1"))[0]
	l.put(output, "resubmit(,"+regexp.MustCompile(`table=(\d+)`).FindStringSubmatch(output.match)[1]+")")
	require.False(t, l.works(web))
	l.requireCause(web.To, "node1", "the flows of switch node1 send the packet round between the same tables")
	l.heal()
	require.True(t, l.works(web))
}
