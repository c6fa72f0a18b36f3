package cli

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestREADMEShowsTheRealDemo(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(fixture.Root(), "README.md"))
	require.NoError(t, err)
	for _, command := range []string{"demo", "demo trace pod0 demo/postgres"} {
		var out strings.Builder
		require.Equal(t, exitOK, Run(t.Context(), strings.Fields(command), &out, io.Discard))
		assert.Contains(t, string(readme), "```console\n$ ovnverify "+command+"\n"+out.String()+"```")
	}
}

// command runs this test binary as ovnverify, from a place that any user can reach.
func command(t *testing.T, node *ovntest.Node, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	path := filepath.Join(node.Dir, "ovnverify")
	if _, err := os.Stat(path); err != nil {
		node.Run("cp", self, path)
	}
	return node.Command(t.Context(), path, args...)
}

func TestLiveExitStatus(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StageStaleReject(ovntest.Service{Name: "demo/db", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}})
	expect := func(cmd *exec.Cmd, status int, says string) {
		t.Helper()
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, status, cmd.ProcessState.ExitCode())
		assert.Contains(t, string(out), says)
	}
	expect(command(t, node, "check", "--settle=0s"), exitBroken, "punted demo/db")
	node.Resume(ovntest.Controller)
	node.Sync()
	expect(command(t, node, "check"), exitOK, "OK node1")
	expect(command(t, node, "check", "--exec", "env 'A=b c'"), exitOK, "OK node1")

	forbidden := command(t, node, "check")
	require.NoError(t, os.Chmod(node.Dir, 0o755))
	require.NoError(t, os.Chmod(filepath.Join(node.Dir, "br-int.mgmt"), 0))
	if os.Geteuid() == 0 {
		forbidden.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	expect(forbidden, exitCouldNot, "permission denied; run as root")
}

func TestWatchServesAndEndsCleanly(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StageStaleReject(ovntest.Service{Name: "demo/db", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}})
	cmd := command(t, node, "watch", "--listen=127.0.0.1:0", "--interval=10ms", "--settle=0s")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	log := bufio.NewScanner(stderr)
	after := func(text string) string {
		for log.Scan() {
			if _, rest, ok := strings.Cut(log.Text(), text); ok {
				return rest
			}
		}
		t.Fatalf("the log ended before %q", text)
		return ""
	}
	address := strings.Fields(after("listen="))[0]
	assert.Contains(t, after("finding appeared"), "kind=punted service=demo/db")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), `ovnverify_findings{kind="punted",severity="error"} 2`)

	node.Resume(ovntest.Controller)
	after("finding cleared")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
}

// afterFirstSample runs a command line through --exec, and runs then as the
// second sample begins. That one's read of the northbound database fails.
func afterFirstSample(t *testing.T, node *ovntest.Node, then string, args ...string) (status int, output string) {
	t.Helper()
	const script = `case "$*" in *OVN_Northbound*Load_Balancer*) mkdir "$0/read" 2>/dev/null || { %s; exit 1; };; esac; exec "$@"`
	prefix := shellquote.Join("sh", "-c", fmt.Sprintf(script, then), t.TempDir())
	cmd := command(t, node, append(args, "--settle=2s", "--exec", prefix)...)
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func TestWhatWasFoundOutlivesTheRun(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StageStaleReject(ovntest.Service{Name: "demo/db", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}})
	const fails, interrupts, found = "true", "kill -INT $PPID; exec sleep 60", "the last sample showed punted"

	status, output := afterFirstSample(t, node, fails, "check")
	assert.Equal(t, exitUnknown, status)
	assert.Regexp(t, "(?s)"+found+".*Note: settling was cut short: read [^\n]+ on the node: exit status 1", output)

	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	status, output = afterFirstSample(t, node, interrupts, "capture", path)
	assert.Equal(t, exitCouldNot, status)
	assert.Regexp(t, "(?s)Saved; the verdict is unknown.*interrupted", output)
	var replayed strings.Builder
	assert.Equal(t, exitUnknown, Run(t.Context(), []string{"check", "--from", path}, &replayed, io.Discard))
	assert.Contains(t, replayed.String(), found)
}
