package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// A record is what a walk met, by path below root.
type record struct {
	root           string
	files, skipped map[string]string
}

func newRecord(root string) *record { return &record{root, map[string]string{}, map[string]string{}} }

func (r *record) walker() Walker {
	return Walker{
		Visit: func(f File) error {
			content, err := io.ReadAll(f.Limited())
			if err == nil {
				r.files[strings.TrimPrefix(f.Name, r.root+"/")] = string(content)
			}
			return Damaged(f.Name, err)
		},
		Skip: func(name string, err error) { r.skipped[strings.TrimPrefix(name, r.root+"/")] = err.Error() },
	}
}

func walk(t *testing.T, files fixture.Files) *record {
	t.Helper()
	r := newRecord(files.Folder(t))
	require.NoError(t, r.walker().Path(t.Context(), r.root))
	return r
}

// claiming returns the start of a tar archive whose one member says it has this size.
func claiming(t *testing.T, size int64, content string) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, tar.NewWriter(&out).WriteHeader(&tar.Header{Name: "big", Size: size}))
	return out.String() + content + strings.Repeat(" ", 1024)
}

func TestFormatsAreKnownByContent(t *testing.T) {
	var packed bytes.Buffer
	w, err := xz.NewWriter(&packed)
	require.NoError(t, err)
	_, err = io.WriteString(w, fixture.Files{"../../in": fixture.Files{"deep": "3"}.Zip(t)}.Tar(t))
	require.NoError(t, err)
	require.NoError(t, w.Close())

	r := walk(t, fixture.Files{"plain.gz": "1", "sub/a": fixture.Gzip(t, "2"), "b": packed.String(), "c": fixture.Files{"d": "4"}.Zip(t)})
	assert.Equal(t, map[string]string{"plain.gz": "1", "sub/a": "2", "b/in/deep": "3", "c/d": "4"}, r.files)
	assert.Empty(t, r.skipped)
}

func TestOneBadPartHidesNoOther(t *testing.T) {
	nested := "x"
	for range maxLayers + 1 {
		nested = fixture.Gzip(t, nested)
	}
	for says, bad := range map[string]string{
		"is cut off":        fixture.Gzip(t, fixture.Files{"a": "b"}.Tar(t))[:30],
		"is damaged":        "PK\x03\x04 and no more of a zip",
		"zstd":              "\x28\xb5\x2f\xfd",
		"nested more than":  nested,
		"more than 32 GiB":  claiming(t, 1<<40, ""),
		"a file of its own": claiming(t, maxInnerZip+1, "PK\x03\x04"),
	} {
		both := fixture.Files{"bad": bad, "good": "1"}
		for prefix, files := range map[string]fixture.Files{"": both, "all/": {"all": both.Tar(t)}} {
			r := walk(t, files)
			assert.Equal(t, map[string]string{prefix + "good": "1"}, r.files, says)
			assert.Contains(t, r.skipped[prefix+"bad"]+r.skipped[prefix+"bad/big"], says)
		}
	}
}

func TestWalksThatFail(t *testing.T) {
	r := newRecord("")
	require.ErrorIs(t, r.walker().Path(t.Context(), filepath.Join(t.TempDir(), "absent")), fs.ErrNotExist)
	require.ErrorIs(t, r.walker().Stream(t.Context(), "a", strings.NewReader(claiming(t, 1<<40, ""))), errs.ErrLimit)
	require.ErrorContains(t, r.walker().Stream(t.Context(), "a", strings.NewReader(claiming(t, MaxFile+1, ""))), "512 MiB", "a wanted file is not skipped")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, r.walker().Path(ctx, fixture.Files{"a": "1"}.Folder(t)), context.Canceled)
}

func TestLimitedFailsInsteadOfEnding(t *testing.T) {
	_, err := io.ReadAll(&limited{Reader: strings.NewReader("12345"), limit: 4})
	assert.ErrorIs(t, err, errs.ErrLimit)
}

func TestSpool(t *testing.T) {
	large := strings.Repeat("0123456789", inMemory/10+blockSize)
	for name, exists := range map[string]bool{"temporary file": true, "nowhere to write": false} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("TMPDIR", dir)
			if !exists {
				t.Setenv("TMPDIR", filepath.Join(dir, "absent"))
			}
			var spool Spool
			defer spool.Close()
			add := func(content string) *io.SectionReader {
				kept, err := spool.Add(strings.NewReader(content))
				require.NoError(t, err)
				return kept
			}
			first := add("first")
			spool.Drop(add("unwanted"))
			for want, kept := range map[string]*io.SectionReader{"first": first, large: add(large), "last": add("last")} {
				var got strings.Builder
				_, err := io.Copy(&got, kept)
				require.NoError(t, err)
				assert.True(t, want == got.String(), "%.20s", want)
			}
			assert.Equal(t, exists, len(spool.blocks) == 0, "memory is bounded where there is a disk")
			left, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}
