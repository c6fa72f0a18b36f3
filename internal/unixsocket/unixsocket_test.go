package unixsocket

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDialTakesALongPath(t *testing.T) {
	folder := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	path := filepath.Join(folder, "db.sock")
	_, err := Dial(t.Context(), path)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.Mkdir(folder, 0o700))
	short, release, err := Shorten(path)
	require.NoError(t, err)
	defer release()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", short)
	require.NoError(t, err)
	defer listener.Close()

	conn, err := Dial(t.Context(), path)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}
