package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func deliveryAlarms(t *testing.T, from ...string) []string {
	t.Helper()
	return listed(check(t, ovnverify.Config{From: from}), func(f diff.Finding) bool {
		return f.Severity != diff.Info && slices.Contains(append([]diff.Kind{diff.Denied}, deliveryKinds...), f.Kind)
	})
}

func TestHealthyNodesOfPlatformsRaiseNoDeliveryAlarm(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"ovnkube-node-local", "ovnkube-node-shared", "kube-ovn", "openstack"} {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			folder := unpackReference(t, platform+".tar.xz")
			databases, err := filepath.Glob(filepath.Join(folder, "*/healthy*/*/conf.db"))
			require.NoError(t, err)
			require.NotEmpty(t, databases)
			for _, database := range databases {
				assert.Empty(t, deliveryAlarms(t, filepath.Dir(database)), database)
			}
		})
	}
}

func TestARealManagementPortThatLostItsOutput(t *testing.T) {
	t.Parallel()
	node := filepath.Join(unpackReference(t, "ovnkube-node-local.tar.xz"), "local-1", "healthy", "worker1")
	edit(t, filepath.Join(node, "br-int.flows"), func(flows string) string {
		// The cookie is that of the port k8s-worker1.
		return regexp.MustCompile(`.*cookie=0xc47b225c.*actions=output:.*\n`).ReplaceAllString(flows, "")
	})
	alarms := deliveryAlarms(t, node)
	assert.Contains(t, alarms, "reply-lost 172.18.0.2:30081 GR_worker1")
	assert.NotContains(t, strings.Join(alarms, " "), "blue_net", "another network has its own management port")
}

func TestDeliveryOnNodesOfOVNsWiderTests(t *testing.T) {
	t.Parallel()
	folder := unpackReference(t, "ovn-suite-wide.tar.xz")
	const (
		// A VM is balanced to its own virtual port, and from that to its own address.
		ownAddress = `reply-lost 172.29.250.[124]:80 sw0`
		noRouter   = `vip-unreachable \[fd77:250::3]:80 sw0`
		// There is no bridge mapping for the router's way in, and only that router has some VIPs.
		router = `(vip-unreachable|reply-lost) .* lr0`
		// The parent's port security lacks the virtual port's address.
		secured = `client-cut-off +sw0`
	)
	for node, faults := range map[string][]string{
		"01": {ownAddress, router, secured}, "05": {ownAddress, router, secured},
		"03": {ownAddress, noRouter}, "07": {ownAddress, noRouter},
		"09": nil, "23": nil, "25": nil, "41": nil, "43": nil, "45": nil, "47": nil, "49": nil, "51": nil, "53": nil,
	} {
		for _, alarm := range deliveryAlarms(t, filepath.Join(folder, "node"+node)) {
			assert.Regexp(t, "^("+strings.Join(faults, "|")+")$", alarm, node)
		}
	}
	assert.Equal(t, []string{"reply-lost 172.29.251.2:80 lr0"}, deliveryAlarms(t, filepath.Join(folder, "node11")),
		"a neighbour outside is answered directly")
	for _, node := range []string{"27", "35", "39"} {
		report := check(t, ovnverify.Config{From: []string{filepath.Join(folder, "node"+node)}})
		require.Equal(t, diff.Broken, report.Verdict, node)
		assert.Equal(t, diff.Northbound, report.Findings[0].Layer, node)
	}
}
