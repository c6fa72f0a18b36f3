package deploy

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func deployed(name string) string { return filepath.Join(fixture.Root(), "deploy", name) }

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func goTool(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func staticBinary(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ovnverify")
	goTool(t, fixture.Root(), "build", "-trimpath", "-o", path, "./cmd/ovnverify")
	return path
}

// brokenNode has one Service with one VIP, which a switch and a router both get wrong.
func brokenNode(t *testing.T) *ovntest.Node {
	t.Helper()
	node := fixture.Node(t, ovntest.Config{})
	node.StageStaleReject(ovntest.Service{Name: "demo/db", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}})
	return node
}

// serve starts a command that runs until the test ends. The function that it
// returns waits for text in its log, and returns the word that follows.
func serve(t *testing.T, cmd *exec.Cmd) (after func(text string) string) {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	log := bufio.NewScanner(stderr)
	return func(text string) string {
		t.Helper()
		var seen []string
		for log.Scan() {
			if _, rest, ok := strings.Cut(log.Text(), text); ok {
				word, _, _ := strings.Cut(rest, " ")
				return word
			}
			seen = append(seen, log.Text())
		}
		t.Fatalf("the log ended before %q:\n%s", text, strings.Join(seen, "\n"))
		return ""
	}
}

func get(t *testing.T, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
