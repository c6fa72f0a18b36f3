package stale_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check/stale"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

func TestWhatNoRowAsksFor(t *testing.T) {
	const (
		track   = "flow lan pre_stateful 110 ip => ct(table=>,zone=NXM_NX_REG13[0..15],nat)\n"
		decide  = track + "flow lan lb 120 ct_state=+new+trk,tcp,nw_dst=10.0.0.1,tp_dst=80 => "
		group   = "group 1 lan 10.1.0.1:8080\n"
		balance = decide + "group:1\n" + group
		logical = "logical lan lb 120 1 ct.new && ip4.dst == 10.0.0.1 && tcp.dst == 80 => ct_lb_mark(backends=10.1.0.1:8080);\n"
		row     = "lb web lan 10.0.0.1:80=10.1.0.1:8080\n"
	)
	bridge := "stale-vip lan openflow " + report.RestartController.ID
	northd := "stale-vip lan southbound " + report.RecomputeNorthd.ID
	for _, c := range []struct{ name, node, service, want string }{
		{name: "it has a row", node: row + balance},
		{name: "still balanced", node: balance, want: bridge},
		{name: "still rejected", node: decide + "controller(userdata=00.00.00.16.00.00.00.00)", want: bridge},
		{name: "true to a logical flow", node: balance + logical, want: northd},
		{name: "without a dump", node: logical, want: northd},
		{name: "no packet gets there", node: balance + "flow lan lb 200 ip => resubmit(,>)"},
		{name: "a Service's old port", node: balance + "lb a lan service:demo/a 10.0.0.1:81=", service: "demo/a", want: bridge},
		{name: "another address", node: balance + "lb a lan service:demo/a 10.0.0.2:80=", service: "demo/a"},
		{name: "a group without a flow", node: track + group, want: "orphan-group? openflow ignore-orphan-group"},
		{name: "that of a VIP which lost its flow", node: row + track + group},
	} {
		result := sample.Run(sample.Node(t, "switch lan\n"+c.node), expect.Target{Service: c.service}, vip.Check, stale.Check)
		assert.Equal(t, c.want, sample.Found(result), c.name)
	}
}
