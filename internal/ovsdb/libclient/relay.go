package libclient

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A relay stands between libovsdb and a server to count what the server sends:
// libovsdb takes only an address, and shows nothing of a reply until it is
// whole. Its socket is in a folder that no other user can enter, and exists
// only while libovsdb connects.
type relay struct {
	folder   string
	listener net.Listener
	server   net.Conn

	mu      sync.Mutex
	readErr error
}

func newRelay(ctx context.Context) (*relay, error) {
	folder, err := os.MkdirTemp("", "ovnverify")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(folder, "db"))
	if err != nil {
		_ = os.Remove(folder) // it is empty
		return nil, err
	}
	return &relay{folder: folder, listener: listener}, nil
}

func (r *relay) endpoint() ovsdb.Endpoint {
	return ovsdb.Endpoint{Method: "unix", Target: r.listener.Addr().String()}
}

// serve joins the first client to the server, until either of them closes.
func (r *relay) serve(received io.Writer) {
	defer r.hangUp()
	client, err := r.listener.Accept()
	r.unlink()
	if err != nil {
		return
	}
	go func() {
		defer client.Close()
		_, err := io.Copy(client, io.TeeReader(r.server, received))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.readErr = err
	}()
	// After a failed write, the server's own words on why are still to be read.
	_, _ = io.Copy(r.server, client)
	_, _ = io.Copy(io.Discard, client)
}

// hangUp fails every call that libovsdb is waiting on.
func (r *relay) hangUp() { r.server.Close() }

// unlink leaves a client that has connected as it is.
func (r *relay) unlink() {
	r.listener.Close()
	_ = os.Remove(r.folder) // an earlier call may have done it
}

// failure returns what ended the server's side, where libovsdb sees only a close.
func (r *relay) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readErr
}
