package libclient_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/libclient"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// The race detector is the judge of most of this: libovsdb goes on decoding a
// reply that its caller has stopped waiting for.
func TestGivingUpAtAnyMomentIsSafe(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.Stop(ovntest.Northd)
	services := make([]ovntest.Service, 300)
	for i := range services {
		services[i].Name = fmt.Sprint("demo/s", i)
	}
	node.AddServices(services...)
	config, queries := ovsdb.Config{Address: node.NB}, []ovsdb.Query{{Table: "Load_Balancer", Columns: []string{"name", "options", "external_ids"}}}
	follow := func(ctx context.Context) (*libclient.Monitor, error) {
		return libclient.NewMonitor(ctx, config, tables.NorthboundDB, queries, func() {})
	}
	followed, err := follow(t.Context())
	require.NoError(t, err)
	defer followed.Close()

	for name, read := range map[string]func(context.Context) (*ovsdb.Snapshot, error){
		"Read": func(ctx context.Context) (*ovsdb.Snapshot, error) {
			return ovsdb.Read(ctx, config, tables.NorthboundDB, queries)
		},
		"Select": func(ctx context.Context) (*ovsdb.Snapshot, error) {
			server, err := libclient.Find(ctx, config, tables.NorthboundDB)
			if err != nil {
				return nil, err
			}
			return server.Select(ctx, queries)
		},
		"NewMonitor": func(ctx context.Context) (*ovsdb.Snapshot, error) {
			m, err := follow(ctx)
			if err != nil {
				return nil, err
			}
			defer m.Close()
			s, _, err := m.Update(ctx)
			return s, err
		},
		"Update": func(ctx context.Context) (*ovsdb.Snapshot, error) {
			s, _, err := followed.Update(ctx)
			return s, err
		},
	} {
		// Patience grows until it is enough, and so ends within each step on the way.
		for patience, done := time.Microsecond, false; !done; patience += patience / 10 {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			s, err := read(ctx)
			cancel()
			if done = err == nil; done {
				assert.Len(t, s.Rows("Load_Balancer"), len(services), name)
			} else {
				require.ErrorIs(t, err, context.DeadlineExceeded, name)
			}
		}
	}
}

func TestMonitorGivesUpOnAStalledServer(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	follow := func(ctx context.Context, swallow func([]byte) bool) (*libclient.Monitor, error) {
		return libclient.NewMonitor(ctx, ovsdb.Config{Address: swallowing(t, node.NB, swallow)}, tables.NorthboundDB, tables.Northbound(""), func() {})
	}

	t.Run("at the first read", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := follow(ctx, func(request []byte) bool {
			if bytes.Contains(request, []byte("monitor_cond")) {
				cancel()
			}
			return ctx.Err() != nil
		})
		assert.ErrorIs(t, err, context.Canceled)
	})

	t.Run("later", func(t *testing.T) {
		var stalled atomic.Bool
		first, cancel := context.WithCancel(t.Context())
		m, err := follow(first, func([]byte) bool { return stalled.Load() })
		cancel()
		require.NoError(t, err)
		defer m.Close()
		_, _, err = m.Update(t.Context())
		require.NoError(t, err, "the monitor outlives the context of its first read")

		stalled.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, _, err = m.Update(ctx)
		assert.ErrorContains(t, err, "check that ovsdb-server is not stalled")
		assert.NotContains(t, err.Error(), "within 0s")
	})
}

// swallowing returns another address for a server, at which the requests that swallow picks are lost.
func swallowing(t *testing.T, address string, swallow func(request []byte) bool) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "unix", strings.TrimPrefix(address, "unix:"))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			if n, err = client.Read(buffer); err == nil && !swallow(buffer[:n]) {
				_, err = server.Write(buffer[:n])
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return "tcp:" + listener.Addr().String()
}
