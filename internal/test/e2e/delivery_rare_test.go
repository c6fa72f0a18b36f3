package e2e

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests are connections that fail where the first client's of their class works.

func TestAClientThatAPolicySinglesOut(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip, annexServer = "10.96.0.1:80", annexClient + ":8080"
	l.machines = append(l.machines,
		l.addMachine("lan", "shop_odd", "0a:00:00:00:00:11", "10.0.0.11/24"),
		l.addMachine("annex", "shop_even", "0a:00:00:00:01:11", "10.0.1.11/24"),
		l.addMachine("annex", "shop_uneven", "0a:00:00:00:01:12", "10.0.1.12/24"))
	l.nb("lb-add web "+vip+" "+lanServer+","+annexServer+" tcp", "ls-lb-add lan web", "ls-lb-add annex web")

	// Each port's one trial is to the first backend, which only the second of these fails to reach.
	for _, c := range []struct{ name, addr, near, far string }{
		{"shop_odd", "10.0.0.11", lanServer, annexServer},
		{"shop_uneven", "10.0.1.12", annexServer, lanServer},
	} {
		far := netip.MustParseAddrPort(c.far).Addr().String()
		l.nb("lr-policy-add router 100 ip4.src==" + c.addr + "&&ip4.dst==" + far + " reroute 10.0.1.99")
		require.True(t, l.connects(c.addr, c.near))
		require.False(t, l.connects(c.addr, c.far))
		f := l.requireWarning(vip, diff.BackendUnreachable)
		assert.Contains(t, f.Message, "from "+c.name+", no port of switch annex has the next hop's address")
		assert.Len(t, warningsOf(l.check()), 1, "it is not cut off")
		l.requireCured(c.addr, vip, "lr-policy-del router")
	}
}

func TestOtherPortsOfAVIPThatHasAll(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "10.96.0.2"
	l.nb("lb-add all "+vip+" 10.0.0.20", "ls-lb-add lan all", "ls-lb-add annex all",
		"acl-add lan to-lport 1 ip allow-related", "acl-add lan to-lport 2 tcp.dst==5432 allow-stateless")
	require.True(t, l.connects(annexClient, vip+":80"))
	require.False(t, l.connects(annexClient, vip+":5432"))
	assert.Contains(t, l.requireWarning(vip, diff.ReplyLost).Message, "for tcp port 5432")

	l.nb("acl-del lan to-lport 2 tcp.dst==5432", "acl-add annex to-lport 2 udp allow-stateless")
	require.True(t, l.connects(annexClient, vip+":5432"))
	require.False(t, l.Connect(ovntest.Packet{From: netip.MustParseAddr(annexClient), To: vip + ":53", Protocol: "udp"}).Answered)
	assert.Contains(t, l.requireWarning(vip, diff.ReplyLost).Message, "for udp,")
}

func TestABackendThatDialsItsOwnVIP(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip, server = "10.96.0.1:80", "10.0.0.20"
	l.nb("lb-add web "+vip+" "+lanServer+" tcp", "ls-lb-add annex web")
	l.requireCured(server, vip, "ls-lb-add lan web")

	l.nb("acl-add lan from-lport 1 ip4.dst==10.96.0.1&&tcp.src==8080 allow-stateless")
	require.True(t, l.connects(lanClient, vip))
	require.False(t, l.connects(server, vip))
	report := l.check()
	require.NotEmpty(t, report.Findings)
	assert.Equal(t, diff.ReplyLost, report.Findings[0].Kind)
	assert.Contains(t, report.Findings[0].Message, "from shop_server")
}

func TestAClientWhosePortListsNoAddress(t *testing.T) {
	t.Parallel()
	for name, addresses := range map[string]string{"unknown": "unknown", "only a MAC": "0a:00:00:00:01:10"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startClassLab(t)
			const vip = "10.96.0.1:80"
			l.nb("lsp-set-addresses shop_guest "+addresses, "lb-add web "+vip+" "+lanServer+" tcp", "ls-lb-add lan web")
			require.False(t, l.connects(annexClient, vip))
			assert.Contains(t, l.requireWarning(vip, diff.VIPUnreachable).Message, "on the way from switch annex")

			l.nb("ls-lb-add annex web")
			require.True(t, l.connects(annexClient, vip))
			l.Sync()
			assert.Empty(t, warningsOf(l.requireOK()))

			l.loseOutput("shop_guest")
			require.False(t, l.connects(annexClient, vip))
			assert.Contains(t, errorsOf(l.check()), "client-cut-off annex")
		})
	}
}

func TestABackendThatOnlyTheRoutesKnow(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	const vip = "172.30.0.1:80"
	server := ovntest.Machine{
		Interface: "vm2", MAC: machines[1].MAC,
		Address: netip.MustParsePrefix("10.0.3.10/24"), Gateway: netip.MustParseAddr("10.0.3.1"),
	}
	l.nb("lsp-del vm2", "lr-add far", "ls-add lan3", "lsp-add lan3 vm2", "lsp-set-addresses vm2 "+server.MAC,
		"lb-add web "+vip+" 10.0.3.10:8080 tcp", "ls-lb-add lan1 web")
	l.link("far", "lan2", "10.0.2.2/24")
	l.link("far", "lan3", "10.0.3.1/24")
	l.nb("lr-route-add far 0.0.0.0/0 10.0.2.1", "wait-until Logical_Switch_Port vm2 up=true")
	l.SetMachines(machines[0], server)
	connects := func() bool {
		l.Sync()
		return l.Connect(ovntest.Packet{From: machines[0].Address.Addr(), To: vip}).Answered
	}

	require.False(t, connects())
	assert.Contains(t, l.requireWarning(vip, diff.BackendUnreachable).Message, "router router has no route")
	l.nb("lr-route-add router 10.0.3.0/24 10.0.2.2")
	require.True(t, connects())
	l.Sync()
	assert.Empty(t, warningsOf(l.requireOK()))

	l.nb("lr-route-add far 10.0.3.10/32 10.0.2.1")
	require.False(t, connects())
	assert.Contains(t, l.requireWarning(vip, diff.BackendUnreachable).Message, "round in a loop")
}

func TestAClientThatIsCutOffInOneFamily(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 2})
	l.add(service("four", "172.30.0.1:80", "10.244.1.4:8080"), service("six", "[fd02::1]:80", "[fd00:1::4]:8080"))
	l.NBCtl("lsp-set-port-security", "pod0", "0a:58:0a:f4:01:03 10.244.1.3")
	l.Sync()
	require.True(t, l.works(ovntest.Packet{To: "172.30.0.1:80"}))
	require.False(t, l.works(ovntest.Packet{To: "[fd02::1]:80"}))
	assert.Contains(t, l.check().String(), "pod0 reaches no IPv6 Service")
}

func TestALoneBackendOfARoutersVIP(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "10.96.0.1:80"
	l.nb("lb-add web "+vip+" "+annexClient+":8080 tcp", "lr-lb-add router web")
	require.True(t, l.connects(lanClient, vip))
	l.requireTold(annexClient, vip, diff.ReplyLost, "a router translates no hairpin", "ls-lb-add")
	l.requireCured(annexClient, vip, "ls-lb-add annex web")
}
