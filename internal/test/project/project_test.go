package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

const module = "github.com/ovnverify/ovnverify"

func run(t *testing.T, dir, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", command)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", command, out)
	return string(out)
}

func TestImportersLinkNothingOfTheCommand(t *testing.T) {
	linked := run(t, fixture.Root(), "go list -deps . ./diff ./ovnnb ./ovnsb ./ovsflow ./ovntest")
	require.Contains(t, linked, "libovsdb")
	for _, unwanted := range []string{"spf13/", "golang.org/x/term", "promhttp", "internal/cli", "internal/cli/demo", "k8s.io/"} {
		assert.False(t, strings.Contains(linked, unwanted), "importers would link %s", unwanted)
	}
}

func TestReadersOfReportsLinkNoClient(t *testing.T) {
	linked := run(t, fixture.Root(), "go list -deps ./diff ./ovnnb ./ovnsb ./ovsflow ./kube")
	require.Contains(t, linked, "internal/check")
	for _, unwanted := range []string{"libovsdb", "prometheus", "protobuf", "go-openvswitch"} {
		assert.False(t, strings.Contains(linked, unwanted), "a reader of reports would link %s", unwanted)
	}
}

// TestInstallAndImport publishes the working tree in a local git repository.
// It fetches Ginkgo through the Go module proxy, so only "make test" runs it.
func TestInstallAndImport(t *testing.T) {
	if testing.Short() || os.Getenv("OVNVERIFY_REQUIRE_OVN") == "" {
		t.Skip(`"make test" runs this`)
	}
	dir, cache := t.TempDir(), strings.TrimSpace(run(t, ".", "go env GOMODCACHE"))
	proxy := strings.TrimSpace(run(t, ".", "go env GOPROXY"))
	for name, value := range map[string]string{
		"DIR": dir, "GOBIN": dir, "GOPRIVATE": module, "GOFLAGS": "-modcacherw", "GOWORK": "off",
		// A cache of its own keeps this stand-in for a release out of the user's.
		"GOMODCACHE": filepath.Join(dir, "cache"), "GOPROXY": "file://" + cache + "/cache/download," + proxy,
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + dir + "/origin.insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
		"GIT_ALLOW_PROTOCOL": "file",
	} {
		t.Setenv(name, value)
	}
	run(t, fixture.Root(), `mkdir "$DIR/origin"; cp -r testdata/importer "$DIR"; tar c --exclude=./.git --exclude=./.cache --exclude=./dist . | tar x -C "$DIR/origin"`)
	run(t, dir, `cd origin; git init -q; git add -A; git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm release; git tag v0.1.0`)

	assert.Contains(t, run(t, dir, "go install "+module+"/cmd/ovnverify@v0.1.0; ./ovnverify --version; ./ovnverify demo"), "version v0.1.0\nBROKEN")
	assert.Contains(t, run(t, filepath.Join(dir, "importer"),
		"go mod init importer; go get "+module+"@v0.1.0 github.com/onsi/ginkgo/v2@v2.34.0 github.com/onsi/gomega@v1.44.0; go test -mod=mod -v -ginkgo.no-color"), "1 Passed")
}
