package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// The whole file explains every row, so only the other one can make the verdict unknown.
func TestAKubernetesFileThatCannotBeReadIsNeverOK(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", sampleVIP, "10.244.1.4:8080"))
	capture := filepath.Join(t.TempDir(), "node.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), capture, false)
	require.NoError(t, err)
	whole := fixture.List(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", "10.244.1.4:8080"))
	from := []string{capture, fixture.Files{"whole": whole}.Folder(t)}
	require.Equal(t, diff.OK, check(t, ovnverify.Config{From: from}).Verdict)

	requireUnknown := func(folder, cause string) {
		t.Helper()
		for _, path := range []string{folder, filepath.Join(folder, "more")} {
			report := check(t, ovnverify.Config{From: append(from[:2:2], path)})
			require.Equal(t, diff.Unknown, report.Verdict, "%s", report)
			require.Len(t, report.Findings, 1)
			assert.Contains(t, report.Findings[0].Message, path)
			assert.Contains(t, report.Findings[0].Message, cause)
		}
	}
	const pods = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: a\n"
	cut, packed := whole[:len(whole)-20], fixture.Gzip(t, whole+strings.Repeat("\n", 1<<20))
	for _, content := range []string{
		cut, `{"apiVersion":"v1","items":[{"api`, pods, packed[:len(packed)-20], fixture.Files{"cut": cut}.Tar(t),
	} {
		requireUnknown(fixture.Files{"more": content}.Folder(t), "cut off")
	}
	large := fixture.Files{"more": whole}.Folder(t)
	require.NoError(t, os.Truncate(filepath.Join(large, "more"), archive.MaxFile+1))
	requireUnknown(large, "512 MiB")
}
