package ovsdb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/ovn-org/libovsdb/client"
	"github.com/ovn-org/libovsdb/model"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

// ErrNeedsTLS is for an ssl: address without credentials.
var ErrNeedsTLS = errs.Newf(errs.ErrUnavailable,
	"an ssl: address needs a private key, a certificate and a CA certificate")

// A Conn is an open database.
type Conn interface {
	// Select answers the queries in one transaction, unless many are Bulk.
	Select(ctx context.Context, queries []Query) (*Snapshot, error)
	Close()
}

// Config says how to reach a server.
type Config struct {
	Address string
	TLS     *tls.Config
	Logger  *slog.Logger
}

// Read connects, selects and disconnects.
func Read(ctx context.Context, config Config, database string, queries []Query) (*Snapshot, error) {
	conn, err := Dial(ctx, config, database)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Select(ctx, queries)
}

// Dial connects to the first server in the list that has the database.
func Dial(ctx context.Context, config Config, database string) (Conn, error) {
	return firstMember(config.Address, database, func(endpoint Endpoint, left int) (Conn, error) {
		attempt, cancel := share(ctx, left)
		defer cancel()
		c := &socketConn{config: config, endpoint: endpoint, database: database, received: errs.NewMeter()}
		if err := c.open(attempt); err != nil {
			return nil, c.explain(attempt, err)
		}
		return c, nil
	})
}

// share keeps a member that hangs from using up the others' time.
func share(ctx context.Context, members int) (context.Context, context.CancelFunc) {
	if members == 1 {
		return context.WithCancel(ctx)
	}
	allowed := memberPatience
	if deadline, ok := ctx.Deadline(); ok {
		allowed = min(allowed, time.Until(deadline)/time.Duration(members))
	}
	return context.WithTimeout(ctx, allowed)
}

type socketConn struct {
	config   Config
	endpoint Endpoint
	database string
	client   client.Client
	notes    []string
	// standalone is set if the server is no cluster's member or relay.
	standalone bool
	received   *errs.Meter
	// relay is that of the latest connection, if it has one.
	relay *relay
}

func (c *socketConn) open(ctx context.Context) (err error) {
	if c.endpoint.Method == "ssl" && c.config.TLS == nil {
		return ErrNeedsTLS
	}
	if err := c.checkRole(ctx); err != nil {
		return err
	}
	c.client, err = c.connect(ctx, c.database, nil)
	return err
}

func (c *socketConn) checkRole(ctx context.Context) error {
	conn, err := c.connect(ctx, serverDB, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	s, err := transact(ctx, conn, serverDB, roleQuery)
	if err == nil {
		c.notes, err = checkRole(s, c.database, c.endpoint)
		c.standalone = !slices.ContainsFunc(s.Rows("Database"), func(db Row) bool {
			return db.String("model") != "standalone"
		})
	}
	return err
}

// connect needs models only for a monitor, and refuses one with a column that
// the server lacks. Leader-only mode and the inactivity probe stay off, since
// both can deadlock in this release of libovsdb.
func (c *socketConn) connect(
	ctx context.Context, database string, models map[string]model.Model,
) (client.Client, error) {
	known, err := model.NewClientDBModel(database, models)
	if err != nil {
		return nil, err
	}
	handler := slog.DiscardHandler
	if c.config.Logger != nil {
		handler = c.config.Logger.Handler()
	}
	logger := logr.FromSlogHandler(handler)
	endpoint := c.endpoint
	// With no folder to write to, the database is read all the same, uncounted.
	c.relay, err = newRelay(ctx)
	if err == nil {
		defer c.relay.unlink()
		if c.relay.server, err = dialServer(ctx, c.endpoint, c.config.TLS); err != nil {
			return nil, err
		}
		go c.relay.serve(c.received)
		endpoint = c.relay.endpoint()
	} else if endpoint.Method == "unix" {
		short, release, err := unixsocket.Shorten(endpoint.absolute())
		if err != nil {
			return nil, err
		}
		defer release()
		endpoint.Target = short
	}
	conn, err := client.NewOVSDBClient(known,
		client.WithEndpoint(endpoint.url()), client.WithTLSConfig(c.config.TLS), client.WithLogger(&logger))
	if err != nil {
		return nil, err
	}
	return conn, conn.Connect(ctx)
}

func (c *socketConn) explain(ctx context.Context, err error) error {
	if c.relay != nil && isTLSFailure(c.relay.failure()) {
		err = c.relay.failure()
	}
	var nameErr x509.HostnameError
	switch {
	case errors.Is(err, client.ErrNotConnected), strings.HasSuffix(err.Error(), "connection is shut down"):
		err = io.ErrUnexpectedEOF
	case errors.As(err, &nameErr):
		err = errs.Newf(errs.ErrUnavailable,
			"%w; give the name in the certificate as the server name, or verify the chain only", nameErr)
	case isTLSFailure(err):
		err = errs.Newf(errs.ErrUnavailable, "%w; check the key, the certificate and the CA certificate", err)
	case strings.Contains(err.Error(), "invalid character"):
		err = errs.Newf(errs.ErrWrongSource, "the peer does not speak OVSDB; check the address")
	}
	return fmt.Errorf("read %s from %s: %w", c.database, c.endpoint, errs.Socket(ctx, "ovsdb-server", c.received, err))
}

func isTLSFailure(err error) bool {
	text := fmt.Sprint(err)
	return strings.Contains(text, "tls: ") || strings.Contains(text, "x509: ")
}

func (c *socketConn) Close() { c.client.Close() }

func (c *socketConn) Select(ctx context.Context, queries []Query) (s *Snapshot, err error) {
	if isBulk(queries) {
		s, err = c.stream(ctx, queries)
	} else {
		s, err = transact(ctx, c.client, c.database, queries)
	}
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	s.Notes = slices.Clone(c.notes)
	return s, nil
}
