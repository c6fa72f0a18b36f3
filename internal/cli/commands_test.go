package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var suggestion = regexp.MustCompile(`(?m)^  (look|save|cure) +(.*)$`)

func TestSuggestedCommandsLeadToAHealthyNode(t *testing.T) {
	const vip = "172.30.0.1:80"
	web := ovntest.Service{Name: "demo/web", VIPs: map[string]string{vip: "10.244.1.4:80"}}
	node := fixture.Node(t, ovntest.Config{})
	node.AddServices(web)
	node.Sync()
	node.OFCtl("-O", "OpenFlow15", "del-groups", "br-int")
	require.Zero(t, node.Send(ovntest.Packet{To: vip}).Backend)

	report, _ := command(t, node, "check", "--settle=0s", "--exec", "env 'A=b c'").Output()
	suggested, folder := suggestion.FindAllStringSubmatch(string(report), -1), t.TempDir()
	require.Len(t, suggested, 3, "%s", report)
	for i, says := range []string{">> openflow", "Saved; the verdict is broken", ""} {
		line := suggested[i][2]
		if i < 2 {
			line += " --settle=0s"
		}
		shell := node.Command(t.Context(), "sh", "-c", line)
		shell.Dir = folder
		out, err := shell.CombinedOutput()
		assert.Contains(t, string(out), says, line)
		assert.Equal(t, i == 0, err != nil, "%s: %v\n%s", line, err, out)
	}
	saved, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Equal(t, "node1.tar.gz", saved[0].Name())

	node.Restart(ovntest.Controller) // as the kubelet would
	node.Sync()
	assert.Equal(t, "pod1", node.Send(ovntest.Packet{To: vip}).Pod)
	assert.NoError(t, command(t, node, "check").Run())
}
