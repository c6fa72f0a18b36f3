package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// build returns a program that does nothing. ../../internal/test/deploy runs the real one.
func build(t *testing.T, goos, goarch string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", "program", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "program")
}

func TestEachPlatformPullsItsOwnBinary(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/ovnverify:test")
	require.NoError(t, err)
	binaries := map[string]string{"amd64": build(t, "linux", "amd64"), "arm64": build(t, "linux", "arm64")}
	require.NoError(t, run(tag.String(), "", true, []string{binaries["amd64"], binaries["arm64"]}))

	for arch, binary := range binaries {
		pulled, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		require.NoError(t, err)
		require.NoError(t, validate.Image(pulled))
		again, err := newImage(binary)
		require.NoError(t, err)
		want, err := again.Digest()
		require.NoError(t, err)
		have, err := pulled.Digest()
		require.NoError(t, err)
		assert.Equal(t, want, have, arch)
	}
}

func TestRefusals(t *testing.T) {
	output := filepath.Join(t.TempDir(), "image.tar")
	assert.ErrorContains(t, run("ovnverify", output, false, []string{build(t, "darwin", "arm64")}), "GOOS=linux")
	assert.ErrorContains(t, run("ovnverify", output, false, []string{"main.go"}), "main.go")
	assert.ErrorContains(t, run("ovnverify", output, false, nil), "one binary")
	assert.NoFileExists(t, output)
}
