package apiserver

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var update = flag.Bool("update", false, "rewrite the output in docs/incident.md")

// stageIncident returns three nodes, of which only the second rejects shop/db.
func stageIncident(t *testing.T) (c *Cluster, nodes []*ovntest.Node) {
	t.Helper()
	c = Start(t)
	c.AddNode("worker2") // a slice leaves out a pod whose Node is unknown
	c.AddPods(
		Pod{Name: "shop/web-1", App: "web", Node: "worker2", IP: "10.244.1.3"},
		Pod{Name: "shop/db-0", App: "db", Node: "worker2", IP: "10.244.1.4"},
		Pod{Name: "shop/reports-0", App: "reports"},
	)
	c.AddService("shop/web", "10.96.0.20")
	c.AddService("shop/db", "10.96.0.21")
	c.AddService("shop/reports", "10.96.0.22")
	db := ovntest.Service{Name: "shop/db", VIPs: map[string]string{"10.96.0.21:80": "10.244.1.4:8080"}}
	for _, name := range []string{"worker1", "worker2", "worker3"} {
		n := fixture.Node(t, ovntest.Config{Name: name})
		n.AddOutside()
		n.AddServices(
			ovntest.Service{Name: "shop/web", VIPs: map[string]string{"10.96.0.20:80": "10.244.1.3:8080"}},
			ovntest.Service{Name: "shop/reports", VIPs: map[string]string{"10.96.0.22:80": ""}},
		)
		c.Join(n)
		if name == "worker2" {
			n.StageStaleReject(db)
			fixture.LoseUpdate(t, n)
		} else {
			n.AddServices(db)
			n.Sync()
		}
		nodes = append(nodes, n)
	}
	return c, nodes
}

// newShell returns a function that runs a line in a folder of its own, with ovnverify and kubectl on the path.
func newShell(t *testing.T, c *Cluster) func(line string) string {
	t.Helper()
	bin, home := t.TempDir(), t.TempDir()
	built, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin, filepath.Join(fixture.Root(), "cmd", "ovnverify")).CombinedOutput()
	require.NoError(t, err, "%s", built)
	require.NoError(t, os.Symlink(c.Kubectl, filepath.Join(bin, "kubectl")))
	return func(line string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir, cmd.Env = home, []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
		out, _ := cmd.CombinedOutput() // what is printed shows how it went
		return string(out)
	}
}

func TestTheManualsIncidentIsReal(t *testing.T) {
	c, nodes := stageIncident(t)
	run, broken, toDB := newShell(t, c), nodes[1], ovntest.Packet{To: "10.96.0.21:80"}
	require.True(t, broken.Send(toDB).Punted)

	path := filepath.Join(fixture.Root(), "docs", "incident.md")
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	printed := regexp.MustCompile("(?s)```console\n.*?```").ReplaceAllStringFunc(string(saved), func(block string) string {
		transcript := "```console\n"
		for line := range strings.Lines(block) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				transcript += line + run(command)
			}
			if strings.HasPrefix(line, "$ kubectl exec") {
				c.Eventually(func(wait *assert.CollectT) { assert.False(wait, broken.Running(ovntest.Controller)) })
				broken.Restart(ovntest.Controller) // as the kubelet would
				broken.Sync()
			}
		}
		return transcript + "```"
	})
	assert.True(t, broken.RoundTrip(toDB).Answered, "the cure works")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(printed), 0o600))
		return
	}
	// Times, ages, cookies and keys differ from run to run.
	numbers := regexp.MustCompile(`(?m)^  age .*|\b(0x)?[0-9a-f]*\d[0-9a-f]*\b`)
	assert.Equal(t, numbers.ReplaceAllString(string(saved), "N"), numbers.ReplaceAllString(printed, "N"))
}
