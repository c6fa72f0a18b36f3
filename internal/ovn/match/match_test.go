package match

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// ports has "here" with key 1 and "far" with key 2, both in the group "pg".
type ports struct{}

func (ports) Port(_, name string, _ bool) (uint32, Presence) {
	if name == "here" {
		return 1, Present
	}
	return 2, ports{}.Resident(name)
}

func (ports) PortGroup(name string) ([]string, bool) { return []string{"here", "far"}, name == "pg" }

func (ports) Resident(name string) Presence {
	return map[string]Presence{"here": Present, "far": Possible}[name]
}

var addressSets = map[string][]string{
	"web": {"10.0.0.1", "10.1.0.0/16", "junk"}, "empty": nil, "mixed": {"10.0.0.1", "fd00::1"},
}

func expand(text, actions string) ([]Term, error) {
	e, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return NewExpander(addressSets).Expand(e.ForActions(actions), ports{})
}

// show prints terms as "base {member|member} ; base", with ? for optional and ~ for loose.
func show(terms []Term) string {
	mark := map[bool]string{true: "?"}
	var texts []string
	for _, term := range terms {
		text := mark[term.Optional] + term.Base.String()
		if term.Loose {
			text = "~" + text
		}
		for _, clause := range term.Clauses {
			var members []string
			for _, m := range clause.Members {
				members = append(members, mark[m.Optional]+m.Pattern.Without(term.Base).String())
			}
			text += " {" + strings.Join(members, "|") + "}"
		}
		texts = append(texts, "("+text+")")
	}
	return strings.Join(texts, " ")
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		`1`:                                     `()`,
		`0`:                                     ``,
		`!0`:                                    `()`,
		`ip`:                                    `(ip) (ipv6)`,
		`tcp && udp`:                            ``,
		`ip4 /* why */ && tcp // more`:          `(tcp)`,
		`80 == tcp.dst && ip6`:                  `(tcp6,tp_dst=80)`,
		`ip4.src == 10.1.2.3/8`:                 `(ip,nw_src=10.0.0.0/8)`,
		`ip4.src == 10.0.0.0/255.0.255.0`:       `(ip,nw_src=10.0.0.0/255.0.255.0)`,
		`ip6.dst == fe80::/10`:                  `(ipv6,ipv6_dst=fe80::/10)`,
		`eth.src == aa:bb:cc:00:00:01`:          `(dl_src=aa:bb:cc:00:00:01)`,
		`reg0[7] && reg9[16..31] == 0x50`:       `(reg0=0x80/0x80,reg9=0x500000/0xffff0000)`,
		`xxreg1 == ::1`:                         `(reg4=0,reg5=0,reg6=0,reg7=0x1)`,
		`!reg1`:                                 `(reg1=0)`,
		`ct.new && !ct.rel`:                     `(ct_state=+new-rel+trk)`,
		`!(ct.est || ct_mark.blocked == 1)`:     `(ct_state=-est+trk,ct_mark=0/0x1)`,
		`ip4 && !ip.later_frag`:                 `(ip,nw_frag=not_later)`,
		`ip4 && ip.proto == {6 17,}`:            `(tcp) (udp)`,
		`ip4 && 2 <= udp.dst <= 5`:              `(udp {tp_dst=2|tp_dst=3|tp_dst=5|tp_dst=4})`,
		`ip4.src == $web`:                       `(ip {nw_src=10.0.0.1|nw_src=10.1.0.0/16})`,
		`ip4.src == $web && ip4.src[16] == 0`:   `(ip,nw_src=0.0.0.0/0.1.0.0 {nw_src=10.0.0.1/255.254.255.255})`,
		`ip4.src == $empty`:                     ``,
		`ip4.src != {128.0.0.0/1, 0.0.0.0/2}`:   `(ip,nw_src=64.0.0.0/2)`,
		`outport == @pg && ip4.src == $web`:     `(ip {reg15=0x1|?reg15=0x2} {nw_src=10.0.0.1|nw_src=10.1.0.0/16})`,
		`inport == "h\u0065re"`:                 `(reg14=0x1)`,
		`!(inport != "far")`:                    `(?reg14=0x2)`,
		`inport == "gone"`:                      ``,
		`is_chassis_resident("here")`:           `()`,
		`!is_chassis_resident("here")`:          ``,
		`!is_chassis_resident("far")`:           `(?)`,
		`!is_chassis_resident("gone")`:          `()`,
		`arp && flags.of_a_later_release == 1`:  `(~arp)`,
		`arp && !ip4.mcast`:                     `(~arp)`,
		`(arp || (ip4 && (tcp || udp))) && !0`:  `(arp) (tcp) (udp)`,
		`nd_ns && nd.sll == 00:00:00:00:00:01 `: `(icmp6,nw_ttl=255,icmp_type=135,icmp_code=0,nd_sll=00:00:00:00:00:01)`,
	} {
		terms, err := expand(text, "next;")
		require.NoError(t, err, text)
		assert.Equal(t, want, show(terms), text)
	}
}

func TestActionsAddPrerequisites(t *testing.T) {
	for actions, want := range map[string]string{
		`next;`:                                  `(arp) (ip) (ipv6)`,
		`ct_commit { ct_mark.blocked = 1; };`:    `(ip) (ipv6)`,
		`reg0 = ip4.dst; /* ip6.dst */ next;`:    `(ip)`,
		`arp { arp.tpa = reg0; output; }; next;`: `(ip) (ipv6)`,
		`clone { arp.op = 2; };`:                 `(arp)`,
		`log(name="ip4.src"); drop;`:             `(arp) (ip) (ipv6)`,
	} {
		terms, err := expand("arp || ip", actions)
		require.NoError(t, err)
		assert.Equal(t, want, show(terms), actions)
	}
}

func TestRefusesWhatOVNRefuses(t *testing.T) {
	for text, cause := range map[string]string{
		``:                          "it ends where a constant should be",
		`tcp && udp || arp`:         "need parentheses",
		`!tcp.dst == 1`:             "! needs parentheses",
		`!tcp`:                      "tcp cannot be negated",
		`tcp == 2`:                  "can only be 0 or 1",
		`ip.ttl < 5`:                "only be tested for equality",
		`inport != "here"`:          "only be tested for equality",
		`inport == 1`:               "cannot be compared",
		`tcp.dst == "here"`:         "cannot be compared",
		`tcp.dst == 65536`:          "cannot be compared",
		`ip4.src == fd00::1`:        "cannot be compared",
		`ip4.src == $mixed`:         `"fd00::1" of $mixed`,
		`tcp.dst > {1, 2}`:          "sets and masks",
		`tcp.dst`:                   "needs a comparison",
		`tcp.dst = 1`:               "needs a comparison",
		`tcp.dst == 010`:            "a constant",
		`ip4.src == 10.0.0.0/33`:    "a constant",
		`ip4.src == {}`:             "a constant",
		`reg0[32]`:                  "no bits 32 to 32",
		`reg0[x]`:                   "a bit's number",
		`1 < tcp.dst > 0`:           "a range needs",
		`(ip`:                       `it ends where ")" should be`,
		`ip /* open`:                "the end",
		`inport == "open`:           "a constant",
		`is_chassis_resident(here)`: "a port's name",
		strings.Repeat("(", 101) + "ip" + strings.Repeat(")", 101): "nested more than 100 deep",
	} {
		_, err := expand(text, "")
		require.ErrorIs(t, err, ErrInvalid, text)
		assert.ErrorContains(t, err, cause, text)
	}
	for _, text := range []string{`ip4.src == $gone`, `inport == @gone`} {
		_, err := expand(text, "")
		assert.ErrorIs(t, err, ErrUnknownSet, text)
	}
}

func TestLimits(t *testing.T) {
	var product []string
	for bit := range 32 {
		product = append(product, fmt.Sprintf("(reg0[%d] || reg1[%[1]d])", bit))
	}
	for _, text := range []string{strings.Join(product, " && "), strings.Repeat(" ", MaxLength) + "1"} {
		_, err := expand(text, "")
		assert.ErrorIs(t, err, ErrTooLarge)
	}
}

// Every value of a small field is tried against the comparison itself.
func TestComparisonsAcceptJustTheirValues(t *testing.T) {
	field := openflow.Range{Field: openflow.Regs[0], Offset: 3, Width: 4}
	for bound := range uint64(16) {
		for text, holds := range map[string]func(uint64) bool{
			"reg0[3..6] < %d":            func(v uint64) bool { return v < bound },
			"%d >= reg0[3..6]":           func(v uint64) bool { return v <= bound },
			"!(reg0[3..6] <= %d)":        func(v uint64) bool { return v > bound },
			"12 > reg0[3..6] >= %d":      func(v uint64) bool { return v >= bound && v < 12 },
			"reg0[3..6] != {%d,0x4/0x5}": func(v uint64) bool { return v != bound && v&5 != 4 },
		} {
			terms, err := expand(fmt.Sprintf(text, bound), "")
			require.NoError(t, err)
			for v := range uint64(16) {
				packet := openflow.NewPattern(field, openflow.Uint(v), openflow.Ones(4))
				accepted := slices.ContainsFunc(terms, func(term Term) bool {
					return term.Base.Contains(packet) && (len(term.Clauses) == 0 ||
						slices.ContainsFunc(term.Clauses[0].Members, func(m Member) bool { return m.Pattern.Contains(packet) }))
				})
				assert.Equal(t, holds(v), accepted, "%s with %d, for %d", text, bound, v)
			}
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`outport == @pg && ip4.src == {$web, 10.0.0.0/8} && 1 <= tcp.dst < 0x50`, "ct_commit { ct_mark.blocked = 1; };")
	f.Add(`!(ip6.dst != fe80::/10 || eth.src[40]) && is_chassis_resident("here") /* c */`, `arp { arp.op = 1; }; log(name="\"");`)
	f.Fuzz(func(t *testing.T, text, actions string) {
		terms, err := expand(text, actions)
		if err != nil {
			return
		}
		requireMissesAgree(t, text)
		// The audit relies on any choice of members being possible.
		for _, term := range terms {
			all := term.Base
			for _, clause := range term.Clauses {
				require.NotEmpty(t, clause.Members)
				for _, m := range clause.Members {
					require.True(t, m.Pattern.Overlaps(all))
				}
				all = all.And(clause.Members[len(clause.Members)-1].Pattern)
			}
		}
	})
}
