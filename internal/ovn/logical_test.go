package ovn

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

var web = NewVIPKey(netip.MustParseAddrPort("10.0.0.1:80"), ProtocolNumber("tcp"))

const webMatch = "ct.new && ip4.dst == 10.0.0.1 && tcp.dst == 80"

func deciding(t *testing.T, match string, actions ...string) *LogicalFlow {
	t.Helper()
	var rows []ovnsb.LogicalFlow
	for _, text := range actions {
		rows = append(rows, ovnsb.LogicalFlow{Stage: tables.RouterBalancer, Match: match, Actions: text})
	}
	flows := IndexLogicalFlows(rows, map[string]string{"IP": "10.0.0.1"}).Deciding[web]
	require.Len(t, flows, 1, match)
	return flows[0]
}

func TestEachReleasesMatchNamesTheVIP(t *testing.T) {
	for _, match := range []string{
		webMatch,
		"ct.new && ip4 && reg0 == 10.0.0.1 && tcp && reg9[16..31] == 80",
		"ct.new && !ct.rel && ip4 && ip4.dst == 10.0.0.1 && reg1[16..23] == 6 && reg1[0..15] == 80",
		"ct.new && ip4.dst == ^IP && tcp.dst == 80",
	} {
		assert.Equal(t, Drops, deciding(t, match, "drop;").Handling)
	}
	assert.Equal(t, "cr-gw", deciding(t, webMatch+` && is_chassis_resident("cr-gw")`, "drop;").Resident)
}

func TestActionsThatBalance(t *testing.T) {
	l := deciding(t, webMatch, `flags.force_snat_for_lb = 1; ct_lb_mark(backends=10.1.0.2:80,10.1.0.1:80; hash_fields="ip_src,tcp_src"; force_snat);`)
	assert.Equal(t, []string{"10.1.0.1:80", "10.1.0.2:80"}, endpoint.Strings(l.Backends))
	assert.Equal(t, []string{"ip_src", "tcp_src"}, l.Fields)
	assert.EqualValues(t, MarkForceSNAT, l.SNAT)
	assert.True(t, l.MarksSNAT)

	l = deciding(t, webMatch, `ct_lb_mark_local(backends="a:b":10.1.0.1:80,"c":10.1.0.2:80);`)
	assert.True(t, l.Distributed)
	assert.Len(t, l.Backends, 2)

	l = deciding(t, "ip4 && ip4.dst == 10.0.0.1 && tcp && tcp.dst == 80", "ip4.dst = 10.1.0.2; tcp.dst = 81; next;", "ip4.dst = 10.1.0.1; tcp.dst = 81; next;")
	assert.True(t, l.Stateless)
	assert.Equal(t, []string{"10.1.0.1:81", "10.1.0.2:81"}, endpoint.Strings(l.Backends))
}

func TestActionsThatDoNot(t *testing.T) {
	for actions, want := range map[string]Handling{
		"reg0 = 0; reject { outport <-> inport; next(pipeline=egress,table=5);};": Rejects,
		`trigger_event(event = "empty_lb_backends", vip = "10.0.0.1:80");`:        RaisesEvent,
		"ct_lb_mark(backends=);": PassesOn,
	} {
		l := deciding(t, webMatch, actions)
		assert.Equal(t, want, l.Handling, actions)
		assert.Empty(t, l.Unknown, actions)
	}
}

func TestWordsOfALaterRelease(t *testing.T) {
	assert.Equal(t, "ct_lb_later", deciding(t, webMatch, "ct_lb_later(backends=10.1.0.1:80);").Unknown)
	assert.Equal(t, "sticky", deciding(t, webMatch, "ct_lb_mark(backends=10.1.0.1:80; sticky);").Unknown)
}
