package cli

import (
	"bufio"
	"encoding/json"
	"encoding/xml"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var update = flag.Bool("update", false, "rewrite the transcripts")

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "ovnverify" {
		os.Exit(Main())
	}
	m.Run()
}

// A transcript is "$ ovnverify ARGS", each followed by its output, its
// diagnostics marked with "! ", and "[exit N]".
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(), "internal/cli/testdata/*.txt"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	t.Chdir(filepath.Dir(fixture.Capture()))
	t.Setenv("OVS_RUNDIR", "absent")
	t.Setenv("OVN_RUNDIR", "absent")
	t.Setenv("OVN_NB_DB", "")
	t.Setenv("OVN_SB_DB", "")
	for _, path := range paths {
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		var got strings.Builder
		for line := range strings.Lines(string(want)) {
			if args, ok := strings.CutPrefix(line, "$ ovnverify"); ok {
				var stderr strings.Builder
				got.WriteString(line)
				status := Run(t.Context(), strings.Fields(args), &got, &stderr)
				for line := range strings.Lines(stderr.String()) {
					got.WriteString("! " + line)
				}
				got.WriteString("[exit " + string(rune('0'+status)) + "]\n\n")
			}
		}
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o600))
			continue
		}
		assert.Equal(t, string(want), got.String(), path)
	}
}

func TestREADMEShowsTheRealDemo(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(fixture.Root(), "README.md"))
	require.NoError(t, err)
	var out strings.Builder
	require.Equal(t, exitOK, Run(t.Context(), []string{"demo"}, &out, io.Discard))
	assert.Contains(t, string(readme), "```text\n"+out.String()+"```")
}

func TestNamesStayTextInJSONAndXML(t *testing.T) {
	const name = "]]><a>\x1b[2J\u009b\x00\""
	report := &diff.Report{Chassis: name, Findings: []diff.Finding{{Severity: diff.Error, Subject: diff.Subject{Service: name}, Message: name, Remedy: name}}}
	var asJSON, asXML strings.Builder
	require.NoError(t, writeJSON(&asJSON, report))
	require.NoError(t, reportSuite(report).write(&asXML))
	assert.NotRegexp(t, "[\x1b\u009b]", asJSON.String()+asXML.String())
	var back diff.Report
	require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &back))
	assert.Equal(t, name, back.Chassis)
	assert.NoError(t, xml.Unmarshal([]byte(asXML.String()), new(struct{})))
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
	node := ovntest.Start(t, ovntest.Config{})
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
	node := ovntest.Start(t, ovntest.Config{})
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
