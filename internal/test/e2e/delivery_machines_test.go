package e2e

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests are the false errors that random networks found, each on its smallest network.

// addMachine plugs a host into a switch whose router has the subnet's first address.
func (l lab) addMachine(lan, name, mac, address string) ovntest.Machine {
	l.t.Helper()
	subnet := netip.MustParsePrefix(address)
	l.NBCtl("lsp-add", lan, name, "--", "lsp-set-addresses", name, mac+" "+subnet.Addr().String())
	l.Run("ovs-vsctl", "add-port", "br-int", name, "--", "set", "Interface", name, "external_ids:iface-id="+name)
	l.nb("wait-until Logical_Switch_Port " + name + " up=true")
	return ovntest.Machine{Interface: name, MAC: mac, Address: subnet, Gateway: subnet.Masked().Addr().Next()}
}

// The request goes by a gateway router, and the other node sends the reply straight to the client's switch.
func TestARemoteBackendOnAPeerSwitch(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Empty: true})
	if !strings.Contains(l.Run("ovsdb-client", "list-columns", l.NB, "Logical_Switch_Port"), "\npeer ") {
		t.Skip("switches can be joined from OVN 25.03 on")
	}
	remote := lab{l.StartRemote(), t}
	l.nb("lr-add edge", "set Logical_Router edge options:chassis=node1", "ls-add lan", "ls-add annex",
		"lrp-add edge down 0a:00:00:00:00:01 10.0.0.1/24", "lsp-add lan up",
		"set Logical_Switch_Port up type=router addresses=router options:router-port=down",
		"lsp-add lan out", "set Logical_Switch_Port out type=switch peer=in",
		"lsp-add annex in", "set Logical_Switch_Port in type=switch peer=out",
		"acl-add lan from-lport 1 tcp allow-related",
		"lb-add web 172.30.0.1:80 10.0.0.20:8080 tcp", "ls-lb-add annex web")
	client := l.addMachine("annex", "client", "0a:00:00:00:00:10", "10.0.0.10/24")
	l.SetMachines(client)
	remote.SetMachines(remote.addMachine("lan", "server", "0a:00:00:00:00:20", "10.0.0.20/24"))
	l.Sync()

	web := ovntest.Packet{From: client.Address.Addr(), To: "172.30.0.1:80"}
	require.True(t, l.Connect(web).Answered)
	l.Sync()
	l.requireOK()

	l.loseOutput("client")
	require.False(t, l.Connect(web).Answered)
	require.Equal(t, []string{"reply-lost 172.30.0.1:80 annex"}, errorsOf(l.check()), "the reply is still followed")
}

// A backend sends its reply to its gateway's MAC, and not to the source of the request's frame.
func TestARouterThatKeepsTheSourceMAC(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Empty: true})
	l.nb("lr-add router", "lb-add web 172.30.0.1:80 10.0.2.10:8080 tcp")
	var machines []ovntest.Machine
	for _, n := range []string{"1", "2"} {
		for command := range strings.SplitSeq("ls-add lan#, lrp-add router down# 0a:00:00:00:0#:01 10.0.#.1/24, "+
			"lsp-add lan# up#, set Logical_Switch_Port up# type=router addresses=router options:router-port=down#", ",") {
			l.nb(strings.ReplaceAll(command, "#", n))
		}
		machines = append(machines, l.addMachine("lan"+n, "vm"+n, "0a:00:00:00:0"+n+":10", "10.0."+n+".10/24"))
	}
	l.nb("ls-lb-add lan1 web")
	l.SetMachines(machines...)
	l.Sync()

	const rewrite = "set_field:0a:00:00:00:02:01->eth_src,"
	routes := l.flows("nw_dst=10.0.2.0/24", rewrite)
	require.Len(t, routes, 1)
	l.put(routes[0], strings.Replace(routes[0].actions, rewrite, "", 1))
	web := ovntest.Packet{From: machines[0].Address.Addr(), To: "172.30.0.1:80"}
	require.True(t, l.Connect(web).Answered)
	l.Sync()
	l.requireOK()
	require.NotEmpty(t, l.waysOf(web.To, "lan1")[0].Reply)
}
