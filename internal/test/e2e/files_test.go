package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// files are contents by path.
type files map[string]string

func (l lab) file(name string) string {
	l.t.Helper()
	data, err := os.ReadFile(filepath.Join(l.Dir, name))
	require.NoError(l.t, err)
	return string(data)
}

// saved returns the databases as they lie on disk, and ovs-ofctl's dumps.
func (l lab) saved() files {
	l.t.Helper()
	return files{
		"nb": l.file("ovnnb_db.db"), "sb": l.file("ovnsb_db.db"), "conf": l.file("conf.db"),
		"flows": l.OFCtl("dump-flows", "br-int"), "groups": l.OFCtl("dump-groups", "br-int"),
	}
}

// but returns f with some files replaced or, if empty, removed.
func (f files) but(changes files) files {
	result := maps.Clone(f)
	maps.Copy(result, changes)
	maps.DeleteFunc(result, func(_, content string) bool { return content == "" })
	return result
}

func (f files) folder(t *testing.T) string {
	t.Helper()
	return fixture.Files(f).Folder(t)
}

func (f files) tar(t *testing.T) string {
	t.Helper()
	return fixture.Files(f).Tar(t)
}

func (f files) zip(t *testing.T) string {
	t.Helper()
	return fixture.Files(f).Zip(t)
}

func compress(t *testing.T, format, content string) string {
	t.Helper()
	var out bytes.Buffer
	w, err := io.WriteCloser(gzip.NewWriter(&out)), error(nil)
	if format == "xz" {
		w, err = xz.NewWriter(&out)
	}
	require.NoError(t, err)
	_, err = io.WriteString(w, content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

func (f files) try(t *testing.T) (*diff.Report, error) {
	t.Helper()
	return ovnverify.Check(t.Context(), ovnverify.Config{From: []string{f.folder(t)}})
}

func (f files) check(t *testing.T) *diff.Report {
	t.Helper()
	report, err := f.try(t)
	require.NoError(t, err)
	return timeless(report)
}

// under returns f inside a folder.
func (f files) under(folder string) files {
	result := files{}
	for name, content := range f {
		result[folder+"/"+name] = content
	}
	return result
}

func (f files) explain(t *testing.T, target string) string {
	t.Helper()
	x, err := ovnverify.Explain(t.Context(), ovnverify.Config{From: []string{f.folder(t)}}, target)
	require.NoError(t, err)
	return x.String()
}

// recaptured returns the source of a capture of another source.
func recaptured(t *testing.T, config ovnverify.Config) ovnverify.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	return ovnverify.Config{From: []string{path}}
}
