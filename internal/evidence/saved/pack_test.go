package saved

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPiecesMakeOneOrdinaryArchive(t *testing.T) {
	texts := []string{"", "a", strings.Repeat("b", 512), strings.Repeat("flow and group, ", 20000)}
	var files []*capturedFile
	for i, text := range texts {
		f := startPacking(t.Context(), strings.Repeat("name", 1+20*i), func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
		require.NoError(t, f.wait())
		files = append(files, f)
	}
	var file bytes.Buffer
	require.NoError(t, writeArchive(&file, func(archive *archiveWriter) error {
		for _, f := range files {
			require.NoError(t, archive.add(f.name, time.Now(), f.piece))
		}
		return nil
	}))

	unpacked, err := gzip.NewReader(&file)
	require.NoError(t, err)
	unpacked.Multistream(false) // some tools read only the first stream
	archive := tar.NewReader(unpacked)
	for i, text := range texts {
		header, err := archive.Next()
		require.NoError(t, err)
		assert.Equal(t, files[i].name, header.Name)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		assert.Equal(t, text, string(content))
	}
	_, err = archive.Next()
	require.ErrorIs(t, err, io.EOF)
	_, err = io.ReadAll(unpacked)
	require.NoError(t, err, "the checksum is right")
	assert.Zero(t, file.Len())
}
