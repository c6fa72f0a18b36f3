package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// requireBrokenUntilHealed requires an error that says so, live and from files without conf.db, and then the cure.
func (l lab) requireBrokenUntilHealed(says string) {
	l.t.Helper()
	for _, config := range []ovnverify.Config{l.config(), l.withoutConfDB()} {
		report := audit(l.t, config)
		require.Equal(l.t, diff.Broken, report.Verdict, "%s", report)
		assert.Contains(l.t, messages(report), says)
	}
	l.heal()
	l.requireAudited()
	require.Empty(l.t, audit(l.t, l.withoutConfDB()).Findings)
}

func (l lab) withoutConfDB() ovnverify.Config {
	saved := files{"ovnsb_db.db": l.Run("ovsdb-client", "backup", l.SB), "flows.txt": l.OFCtl("dump-flows", "br-int")}
	return ovnverify.Config{From: []string{saved.folder(l.t)}, Chassis: l.Name}
}

// plugInto gives a logical port an interface, and returns the file that has the frames sent to it.
func (l lab) plugInto(port string) (pcap string) {
	pcap = filepath.Join(l.Dir, port+".pcap")
	l.Run("ovs-vsctl", "add-port", "br-int", port, "--",
		"set", "Interface", port, "external_ids:iface-id="+port, "options:tx_pcap="+pcap)
	l.NBCtl("wait-until", "Logical_Switch_Port", port, "up=true")
	return pcap
}

func TestAuditOfAPhysicalNetwork(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	remote := lab{l.StartRemote(), t}
	server := l.AddOutside().Server.IPv4.String()
	// To this node, the outside server is now a VM on the other one.
	l.script("ovn-nbctl", "lsp-add ext far -- lsp-set-addresses far 0a:58:0a:f4:fe:32~"+server)
	remote.plugInto("far")
	l.add(service("far", "172.30.0.1:80", server+":8080"))
	works := func() bool { return l.RoundTrip(ovntest.Packet{To: "172.30.0.1:80"}).Answered }
	require.True(t, works())
	before := l.requireAudited().Audit
	// That node does not map the network, so it sends by tunnel.
	remote.requireAudited()

	l.OFCtl("del-flows", "br-int", "table=0,vlan_tci=0/0x1000,in_port="+l.ofport("patch-br-int-to-uplink"))
	assert.False(t, works())
	l.requireBrokenUntilHealed("for untagged frames")
	assert.True(t, works())

	binding := l.Run("ovn-sbctl", "--bare", "--columns=_uuid", "find", "Port_Binding", "logical_port=far")
	l.OFCtl("del-flows", "br-int", "cookie=0x"+binding[:8]+"/-1")
	assert.False(t, works())
	l.requireBrokenUntilHealed("port far is on chassis remote, and has no output flow to the physical network")
	assert.True(t, works())

	// A port of a kind that is skipped adds to the ports, and not to the compared ones.
	l.script("ovn-nbctl", "ha-chassis-group-add metal -- lsp-add ext metal -- lsp-set-type metal external")
	l.script("ovn-nbctl", `ha-chassis-group-add-chassis metal remote 1
		--id=@g get HA_Chassis_Group metal -- set Logical_Switch_Port metal ha_chassis_group=@g`)
	l.NBCtl("wait-until", "Logical_Switch_Port", "metal", "up=true")
	l.Sync()
	after := l.requireAudited().Audit
	assert.Equal(t, before.Ports+1, after.Ports)
	assert.Equal(t, before.PortsNotCompared+1, after.PortsNotCompared)
}

func TestAuditOfFloodingToTunnels(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	remote := lab{l.StartRemote(), t}
	// ovn-northd 26.03 makes no multicast groups for a switch that is added together with its ports.
	l.NBCtl("--wait=sb", "ls-add", "wide")
	l.nb("lsp-add wide near", "lsp-add wide far", "lsp-set-addresses far 0a:00:00:00:00:02")
	l.plugInto("near")
	pcap := remote.plugInto("far")
	l.Sync()
	var round byte
	floods := func() bool {
		round++
		send := func(marker byte, to string) []byte {
			source := net.HardwareAddr{0x0a, 0xbb, 0xcc, 0xdd, round, marker}
			l.Control(ovntest.Switch, "netdev-dummy/receive", "near",
				fmt.Sprintf("in_port(1),eth(src=%s,dst=%s),eth_type(0x88b5)", source, to))
			return source
		}
		// The unicast frame goes the same way, so the broadcast one cannot arrive after it.
		broadcast, unicast := send(1, "ff:ff:ff:ff:ff:ff"), send(2, "0a:00:00:00:00:02")
		var received []byte
		eventually(t, func(context.Context) (err error) {
			if received, err = os.ReadFile(pcap); err == nil && !bytes.Contains(received, unicast) {
				return errors.New("the unicast frame has not arrived")
			}
			return err
		})
		return bytes.Contains(received, broadcast)
	}
	require.True(t, floods())
	l.requireAudited()

	l.remove(l.flows(l.metadata("wide"), "reg15=0x800", "output:")...)
	assert.False(t, floods())
	l.requireBrokenUntilHealed("port far is on chassis remote, and multicast group _MC_flood has no output to the tunnel")
	assert.True(t, floods())
}

func TestAuditsOfOVNsOwnTests(t *testing.T) {
	t.Parallel()
	folder := unpackReference(t, "ovn-suite-wide.tar.xz")
	table, err := os.ReadFile(filepath.Join(folder, "verdicts.tsv"))
	require.NoError(t, err)
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, "\t")
		if !strings.HasPrefix(fields[1], "OVN test") {
			want := diff.OK
			if fields[2] == "audit" && fields[3] == "broken" {
				want = diff.Broken
			}
			report := audit(t, ovnverify.Config{From: []string{filepath.Join(folder, fields[0])}})
			assert.Equal(t, want, report.Verdict, "%s: %s", fields[0], report)
		}
	}
}
