package match

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// webPacket goes from the port "far" to the port "here".
func webPacket() *openflow.Packet {
	p := openflow.Frame{Tuple: openflow.Tuple{
		Protocol: 6, Src: netip.MustParseAddrPort("10.1.2.3:40000"), Dst: netip.MustParseAddrPort("10.0.0.9:80"),
	}}.Opening()
	p.SetUint(ovnflow.Inport, 2)
	p.SetUint(ovnflow.Outport, 1)
	return &p
}

func TestMisses(t *testing.T) {
	for text, want := range map[string]string{
		`1`: `[]`,
		`0`: `[{0  []}]`,
		`outport == @pg && ip4.src == $web && tcp.dst == {80, 443}`: `[]`,
		`ip4.src == 10.0.0.0/8 && ip4.src != $empty`:                `[]`,
		`80 <= tcp.dst <= 80`:                                       `[]`,
		`81 <= tcp.dst <= 90`:                                       `[{tcp.dst >= [81]}]`,
		`tcp.dst == {22, 443}`:                                      `[{tcp.dst == [22 443]}]`,
		`udp.dst == 80`:                                             `[{ip.proto == [17]}]`,
		`ip4.src != {$web, 192.0.2.1}`:                              `[{ip4.src != [$web 192.0.2.1]}]`,
		`ip6.dst == ::1 || ip4.dst == $web`:                         `[{ip4.dst == [$web]}]`,
		`inport == "here"`:                                          `[{inport == [here]}]`,
		`inport == @pg`:                                             `[{  []}]`,
		`tcp.dst == 1 || is_chassis_resident("far")`:                `[{  []}]`,
		`!is_chassis_resident("here")`:                              `[{is_chassis_resident != [here]}]`,
	} {
		e, err := Parse(text)
		require.NoError(t, err, text)
		misses, err := NewExpander(addressSets).Misses(e, ports{}, webPacket())
		require.NoError(t, err, text)
		assert.Equal(t, want, fmt.Sprint(misses), text)
		requireMissesAgree(t, text)
	}
}

func TestAnUnknownSetSpoilsAMatchThatWouldHold(t *testing.T) {
	for _, text := range []string{`tcp || ip4.src == $gone`, `outport == {"here", @gone}`} {
		e, err := Parse(text)
		require.NoError(t, err)
		_, err = NewExpander(addressSets).Misses(e, ports{}, webPacket())
		assert.ErrorIs(t, err, ErrUnknownSet, text)
	}
}

// requireMissesAgree holds Misses against Expand, which the audit holds against ovn-controller.
func requireMissesAgree(t *testing.T, text string) {
	terms, err := expand(text, "")
	if err != nil {
		return
	}
	e, _ := Parse(text)
	p := webPacket()
	misses, err := NewExpander(addressSets).Misses(e, ports{}, p)
	if err != nil {
		return // Expand does not look at what follows a contradiction
	}
	lacks := func(c Clause) bool {
		return !slices.ContainsFunc(c.Members, func(m Member) bool { return m.Pattern.Accepts(p) })
	}
	mayMatch := slices.ContainsFunc(terms, func(term Term) bool {
		return term.Base.Accepts(p) && !slices.ContainsFunc(term.Clauses, lacks)
	})
	require.Equal(t, mayMatch, !Certain(misses), text)
}
