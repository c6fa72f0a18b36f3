// Package libclient reads and follows a database through libovsdb. It is the only
// package that knows libovsdb's types, and it only selects and monitors. It is apart from
// package ovsdb since libovsdb links Prometheus and protobuf, which a reader of reports can do without.
package libclient

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/ovn-org/libovsdb/client"
	"github.com/ovn-org/libovsdb/model"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

// A Server is an [ovsdb.Selector] that reads the northbound load balancers through libovsdb.
// It streams all else, since libovsdb holds a whole reply and then each row several times.
type Server struct{ *ovsdb.Server }

// Find is [ovsdb.Find].
func Find(ctx context.Context, config ovsdb.Config, database string) (ovsdb.Selector, error) {
	server, err := ovsdb.Find(ctx, config, database)
	if err != nil {
		return nil, err
	}
	return Server{server}, nil
}

// Select implements [ovsdb.Selector].
func (s Server) Select(ctx context.Context, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	hasBalancers := slices.ContainsFunc(queries, func(q ovsdb.Query) bool { return q.Table == "Load_Balancer" })
	if s.Database != tables.NorthboundDB || !hasBalancers {
		return s.Server.Select(ctx, queries)
	}
	if rows, err := s.selectApart(ctx, queries); rows != nil || err != nil {
		return rows, err
	}
	return s.selectByLibrary(ctx, queries)
}

func (s Server) selectByLibrary(ctx context.Context, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	c := &conn{server: s.Server, received: errs.NewMeter()}
	db, err := c.connect(ctx, s.Database, nil)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	defer db.Close()
	rows, err := transact(ctx, db, s.Plan(queries))
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return rows, nil
}

// A conn makes libovsdb's connections to one server.
type conn struct {
	server   *ovsdb.Server
	received *errs.Meter
	// relay is that of the latest connection, if it has one.
	relay *relay
}

// connect needs models only for a monitor, and refuses one with a column that
// the server lacks. Leader-only mode and the inactivity probe stay off, since
// both can deadlock in this release of libovsdb.
func (c *conn) connect(ctx context.Context, database string, models map[string]model.Model) (client.Client, error) {
	known, err := model.NewClientDBModel(database, models)
	if err != nil {
		return nil, err
	}
	handler := slog.DiscardHandler
	if c.server.Logger != nil {
		handler = c.server.Logger.Handler()
	}
	logger := logr.FromSlogHandler(handler)
	endpoint := c.server.Endpoint
	// With no folder to write to, the database is read all the same, uncounted.
	c.relay, err = newRelay(ctx)
	if err == nil {
		defer c.relay.unlink()
		if c.relay.server, err = c.server.Connect(ctx); err != nil {
			return nil, err
		}
		go c.relay.serve(c.received)
		endpoint = c.relay.endpoint()
	} else if endpoint.Method == "unix" {
		short, release, err := unixsocket.Shorten(absolute(endpoint.Target))
		if err != nil {
			return nil, err
		}
		defer release()
		endpoint.Target = short
	}
	db, err := client.NewOVSDBClient(known,
		client.WithEndpoint(asURL(endpoint)), client.WithTLSConfig(c.server.TLS), client.WithLogger(&logger))
	if err != nil {
		return nil, err
	}
	return db, db.Connect(ctx)
}

func (c *conn) explain(ctx context.Context, err error) error {
	switch {
	case c.relay != nil && ovsdb.IsTLSFailure(c.relay.failure()):
		err = c.relay.failure()
	case errors.Is(err, client.ErrNotConnected), strings.HasSuffix(err.Error(), "connection is shut down"):
		err = io.ErrUnexpectedEOF
	}
	return c.server.Explain(ctx, c.received, err)
}

// asURL spells an endpoint for libovsdb, which parses it as one.
func asURL(e ovsdb.Endpoint) string {
	if e.Method != "unix" {
		return e.String()
	}
	return (&url.URL{Scheme: e.Method, Path: absolute(e.Target)}).String()
}

// absolute returns a socket's whole path, if the working folder is known.
func absolute(socket string) string {
	if path, err := filepath.Abs(socket); err == nil {
		return path
	}
	return socket
}
