package saved

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
)

func TestANewPartIsOneRowAndOneReader(t *testing.T) {
	table := part.Table
	t.Cleanup(func() { part.Table = table })
	part.Table = append(slices.Clone(table), part.Part{
		Name: "releases", Needs: evidence.Flows,
		Recognise: func(file part.Signs) bool { return bytes.HasPrefix(file.Head, []byte("release ")) },
		Load: func(ctx context.Context, s *part.Sample, files part.Files) error {
			return files.Read(ctx, "releases", func(r io.Reader) error {
				text, err := io.ReadAll(r)
				s.Access.Container = string(text) // a field that no manifest has
				return err
			})
		},
		File: "release.txt",
		Write: func(e *evidence.Evidence) part.Writer {
			return func(w io.Writer) error {
				_, err := io.WriteString(w, e.Access.Container)
				return err
			}
		},
	})
	all := merged(node("a/", "c1", "h1"), node("b/", "c2", "h2"), files{"a/x": "release 1", "b/x": "release 2"})
	e, err := load(t, all, "c2")
	require.NoError(t, err)
	assert.Equal(t, "release 2", e.Access.Container, "each node has its own")
	assert.Same(t, e.Bridge, e.Bridges["br-int"])

	capture, err := NewCapture(t.Context(), e, HeadStart{})
	require.NoError(t, err)
	var archive bytes.Buffer
	require.NoError(t, capture.Write(&archive))
	e, err = load(t, files{"capture.tar.gz": archive.String()}, "")
	require.NoError(t, err)
	assert.Equal(t, "release 2", e.Access.Container, "a capture keeps it")

	_, err = load(t, merged(all, files{"b/y": "release 3"}), "c2")
	require.ErrorIs(t, err, errs.ErrAmbiguous)
}
