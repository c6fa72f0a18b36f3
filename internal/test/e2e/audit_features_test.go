package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// script runs a tool's commands, one on each line. A tilde stands for a space.
func (l lab) script(tool, commands string) {
	l.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(commands)) {
		args := strings.Fields(line)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "~", " ")
		}
		l.Run(tool, args...)
	}
}

// addOpenStack adds a tenant's network behind a distributed gateway port, with
// every kind of port, to a node that has a neighbour.
func (l lab) addOpenStack() {
	l.script("ovn-nbctl", `
		lr-add edge -- ls-add tenant -- ls-add provider
		lrp-add edge edge-tenant 0a:00:00:00:01:01 10.1.0.1/24 fd01::1/64 -- lrp-add edge edge-provider 0a:00:00:00:02:01 192.0.2.1/24
		lsp-add tenant tenant-edge -- set Logical_Switch_Port tenant-edge type=router addresses=router options:router-port=edge-tenant
		lsp-add provider provider-edge -- set Logical_Switch_Port provider-edge type=router addresses=router options:router-port=edge-provider
		lrp-set-gateway-chassis edge-provider node1 20 -- lrp-set-gateway-chassis edge-provider remote 10
		lsp-add provider uplink -- set Logical_Switch_Port uplink type=localnet addresses=unknown tag_request=7 options:network_name=provider
		lsp-add tenant vm -- lsp-set-addresses vm 0a:00:00:00:01:02~10.1.0.2~fd01::2
		lsp-add tenant container vm 42 -- lsp-set-addresses container 0a:00:00:00:01:03~10.1.0.3
		lsp-add tenant untagged -- set Logical_Switch_Port untagged parent_name=vm
		lsp-add tenant metadata -- set Logical_Switch_Port metadata type=localport -- lsp-set-addresses metadata 0a:00:00:00:01:04~10.1.0.4
		lsp-add tenant vrrp -- set Logical_Switch_Port vrrp type=virtual options:virtual-ip=10.1.0.5 options:virtual-parents=vm
		lsp-add tenant learner -- lsp-set-addresses learner unknown
		lsp-add tenant off -- lsp-set-enabled off disabled
		lsp-add tenant elsewhere -- lsp-set-options elsewhere requested-chassis=remote
		lsp-add tenant arriving -- lsp-set-options arriving requested-chassis=remote,node1 activation-strategy=rarp
		lsp-add tenant leaving -- lsp-set-options leaving requested-chassis=node1,remote
		lsp-add tenant replaced -- lsp-set-options replaced iface-id-ver=2
		lsp-add tenant bridge -- set Logical_Switch_Port bridge type=l2gateway options:network_name=provider options:l2gateway-chassis=node1
		lsp-add provider direct -- lsp-set-addresses direct 0a:00:00:00:02:02~192.0.2.2
		--id=@c create HA_Chassis chassis_name=node1 priority=1 -- --id=@g create HA_Chassis_Group name=g ha_chassis=@c -- lsp-add provider metal -- set Logical_Switch_Port metal type=external ha_chassis_group=@g
		--id=@d create DHCP_Options cidr=10.1.0.0/24 options={server_id=10.1.0.1,server_mac="0a:00:00:00:01:01",lease_time=60,router=10.1.0.1} -- set Logical_Switch_Port vm dhcpv4_options=@d
		--id=@d create DNS records={vm=10.1.0.2} -- set Logical_Switch tenant dns_records=@d other_config:mcast_snoop=true
		set Logical_Router_Port edge-tenant ipv6_ra_configs:address_mode=slaac -- set Logical_Router_Port edge-provider options:gateway_mtu=1400
		lr-nat-add edge snat 192.0.2.1 10.1.0.0/24 -- lr-nat-add edge dnat_and_snat 192.0.2.20 10.1.0.2 vm 0a:00:00:00:02:20
		--stateless lr-nat-add edge dnat_and_snat 192.0.2.21 10.1.0.3
		--ecmp-symmetric-reply lr-route-add edge 0.0.0.0/0 192.0.2.253 -- --ecmp-symmetric-reply lr-route-add edge 0.0.0.0/0 192.0.2.254
		lr-route-add edge 203.0.113.0/24 discard -- lr-policy-add edge 10 ip4.src==10.1.0.3 reroute 192.0.2.253,192.0.2.254
		qos-add tenant from-lport 10 inport=="vm" rate=1000 dscp=10
		meter-add log drop 10 pktps -- --log --meter=log --label=7 acl-add tenant to-lport 10 tcp allow-related
		--apply-after-lb acl-add tenant from-lport 10 udp reject
		lb-add web 192.0.2.30:80 10.1.0.2:80 -- ls-lb-add tenant web -- lr-lb-add edge web`)
	l.script("ovs-vsctl", "add-br br-provider -- set Open_vSwitch . external_ids:ovn-bridge-mappings=provider:br-provider")
	for port := range strings.FieldsSeq("vm metadata learner off elsewhere arriving leaving replaced direct unheard-of") {
		l.Run("ovs-vsctl", "add-port", "br-int", port, "--", "set", "Interface", port, "external_ids:iface-id="+port)
	}
	l.Sync()
	eventually(l.t, func(ctx context.Context) error { return ovnverify.ExpectAudited(ctx, l.config()) })
}

func TestAuditAcceptsEveryKindOfPort(t *testing.T) {
	t.Parallel()
	l := policed(t)
	l.addOpenStack()
	report := l.requireAudited()
	assert.Less(t, report.Audit.LogicalFlowsNotCompared, report.Audit.LogicalFlows/10)

	l.OFCtl("del-flows", "br-int", "table=0,dl_vlan=42")
	l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("patch-br-int-to-uplink"))
	text := messages(audit(t, l.config()))
	assert.Contains(t, text, "port container has no input flow")
	assert.Contains(t, text, "port uplink has no output flow")
}

// ovn-controller itself is the oracle for the flows of port security.
func TestAuditAgreesWithOVNOnPortSecurity(t *testing.T) {
	t.Parallel()
	const pods = 12
	l := start(t, ovntest.Config{Pods: pods})
	addresses := strings.Fields("10.1.0.1 10.1.0.2/24 10.2.0.0/16 0.0.0.0/0 0.0.0.0 10.1.0.1/32 fd01::1 fd01::2/64 fd02::/64 ::/0 fe80::1 junk")
	for seed := range uint64(effort(3, 50)) {
		random := rand.New(rand.NewPCG(seed, 0))
		var args []string
		for pod := range pods {
			args = append(args, "--", "set", "Logical_Switch_Port", l.Pod(pod).Name)
			entries := map[string]bool{}
			for range random.IntN(4) {
				entry := fmt.Sprint("0a:00:00:00:00:0", random.IntN(3))
				for range random.IntN(4) {
					entry += " " + addresses[random.IntN(len(addresses))]
				}
				entries[`"`+entry+`"`] = true
			}
			args = append(args, "port_security=["+strings.Join(slices.Collect(maps.Keys(entries)), ",")+"]")
		}
		l.NBCtl(args...)
		l.Sync()
		l.heal() // while it runs, 23.03's can lose a flow that two entries share
		report := audit(t, l.config())
		require.Equal(t, diff.OK, report.Verdict, "seed %d: %s", seed, report)
	}
}

// A feature is a healthy change to a network, as shell scripts.
type feature struct {
	name, do, undo string
	on             bool
}

func (l lab) features() (features []feature) {
	archive, err := txtar.ParseFile("testdata/features.txtar")
	require.NoError(l.t, err)
	for _, file := range archive.Files {
		if _, since, _ := strings.Cut(file.Name, "@"); since <= fmt.Sprint(l.release()) {
			do, undo, _ := strings.Cut(string(file.Data), "# undo\n")
			features = append(features, feature{name: file.Name, do: do, undo: undo})
		}
	}
	return features
}

func (l lab) toggle(f *feature, remote *ovntest.Node) {
	l.t.Helper()
	const tools = `nb() { ovn-nbctl --timeout=120 --wait=sb "$@"; }; sb() { ovn-sbctl "$@"; }; here() { ovs-vsctl "$@"; }; there() { ovs-vsctl --db="$0" "$@"; }; `
	script := f.do
	if f.on {
		script = f.undo
	}
	f.on = !f.on
	l.t.Logf("%s: %t", f.name, f.on)
	l.Run("sh", "-ec", tools+script, remote.OVS)
	l.Sync()
}

// What ovn-controller makes of a change is never an error, on either node.
func TestAuditAcceptsFeaturesInAnyOrder(t *testing.T) {
	t.Parallel()
	l, remote := policedPair(t)
	l.addOpenStack()
	features := l.features()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	var order []int
	for range 4 {
		order = append(order, random.Perm(len(features))...)
	}
	for _, i := range order[:effort(10, len(order))] {
		l.toggle(&features[i], remote)
		for _, n := range []lab{l, {remote, t}} {
			config := n.config()
			config.Settle = 3 * time.Second
			for _, f := range audit(t, config).Findings {
				assert.Equal(t, diff.Converging, f.Kind, "%s, after %s: %s", n.Name, features[i].name, f)
			}
		}
		if t.Failed() {
			return
		}
	}
}
