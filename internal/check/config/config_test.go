package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check/config"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

func TestRows(t *testing.T) {
	const (
		datapaths = "switch lan\nswitch dmz\nswitch v6\nswitch heir inherits\nrouter r\nrouter gw gateway\n" +
			"link r lan 10.1.0.1/24\nlink r dmz 10.2.0.1/24\nlink r v6 fd00::1/64\n"
		web, web6, forward = " 10.0.0.1:80=10.1.0.2:80\n", " [fd02::1]:80=[fd00::2]:80\n", " 10.0.0.1=10.1.0.2\n"

		duplicate   = "duplicate-vip? lan northbound remove-duplicate"
		plainRouter = "suspect-config? r northbound attach-to-switches"
		suspect     = "suspect-config? northbound "
	)
	for _, c := range []struct{ name, rows, want string }{
		{"healthy", "lb a lan,gw" + web, ""},
		{"a switch that only inherits", "lb a heir,gw" + web, ""},

		{"one VIP twice", "lb a lan" + web + "lb b lan" + web, duplicate},
		{"a forward in each protocol", "lb a lan" + forward + "lb b lan udp" + forward + "lb c lan sctp" + forward, ""},
		{"with another target", "lb a lan" + forward + "lb b lan udp 10.0.0.1=10.1.0.3", duplicate},
		{"with other options", "lb a lan" + forward + "lb b lan udp skip-snat" + forward, duplicate},

		{"only on a router without a gateway", "lb a r" + web, plainRouter},
		{"on one of its switches too", "lb a r,lan" + web, plainRouter},
		{"on all that have the family", "lb a r,lan,dmz" + web + "lb b r,v6" + web6, ""},
		{"one of which only inherits", "link r heir 10.3.0.1/24\nlb a r,lan,dmz,heir" + web, plainRouter},

		{"IPv6 by IPv4 addresses", "lb a lan hash:ip_src,ip_dst" + web6, suspect + "hash-ipv6"},
		{"and the VIP's port", "lb a lan hash:ip_src,tp_dst" + web6, suspect + "hash-ipv6"},
		{"and the client's port", "lb a lan hash:ip_dst,ip_src,tp_dst,tp_src" + web6, ""},
		{"and the client's address", "lb a lan hash:ip_dst,ip_src,ipv6_src" + web6, ""},

		{"attached nowhere", "lb a -" + web, "unattached? northbound attach-or-delete"},
		{"a VPC without balancing", "lb vpc-red-tcp-load -" + web + "lb vpc-red-udp-load -\nlb vpc-blue-tcp-load lan", ""},
		{"a VPC that lost one row", "lb vpc-red-tcp-load -" + web + "lb vpc-red-udp-load lan", "unattached? northbound leave-row-to-kube-ovn"},

		{"a name as a backend", "lb a lan 10.0.0.1:80=db:80", "invalid-vip lan northbound correct-entry"},
		{"an empty item", "lb a lan 10.0.0.1:80=,10.1.0.2:80", suspect + "correct-entry"},
		{"no brackets", "lb a lan fd02::1:80=fd00::2:80", suspect + "add-brackets"},
		{"no port mapping", "lb a lan checked" + web, suspect + "add-port-mapping"},
		{"no value", "lb a lan template ^IP:80=10.1.0.2:80", suspect + "define-variable"},
		{"a sticky template", "variable IP 10.0.0.1\nlb a lan template affinity ^IP:80=10.1.0.2:80", suspect + "drop-template-or-affinity"},
		{"an idled one", "variable IP 10.0.0.1\nlb a lan template event ^IP:80=", suspect + "drop-template"},
	} {
		result := sample.Run(sample.Node(t, datapaths+c.rows), expect.Target{}, config.Check)
		assert.Equal(t, c.want, sample.Found(result), c.name)
	}
}
