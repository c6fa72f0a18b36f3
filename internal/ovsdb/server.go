package ovsdb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

// ErrNeedsTLS is for an ssl: address without credentials.
var ErrNeedsTLS = errs.Newf(errs.ErrUnavailable,
	"an ssl: address needs a private key, a certificate and a CA certificate")

// A Selector is a database that has been found.
type Selector interface {
	// Select answers the queries in one transaction, unless many are Bulk.
	Select(ctx context.Context, queries []Query) (*Snapshot, error)
}

// Config says how to reach a server.
type Config struct {
	Address string
	TLS     *tls.Config
	Logger  *slog.Logger
}

// A Server has a database, and is fit to be read. It holds no connection.
type Server struct {
	Config
	Endpoint Endpoint
	Database string
	// Standalone is set if it is no cluster's member or relay.
	Standalone bool

	schema schema
	notes  []string
}

// Read finds a server and selects from it.
func Read(ctx context.Context, config Config, database string, queries []Query) (*Snapshot, error) {
	server, err := Find(ctx, config, database)
	if err != nil {
		return nil, err
	}
	if config.Logger != nil {
		config.Logger.DebugContext(ctx, "selecting", "database", database, "server", server.Endpoint.String())
	}
	return server.Select(ctx, queries)
}

// Find returns the first server in the list that has the database.
func Find(ctx context.Context, config Config, database string) (*Server, error) {
	return firstMember(config.Address, database, func(endpoint Endpoint, left int) (*Server, error) {
		attempt, cancel := share(ctx, left)
		defer cancel()
		s := &Server{Config: config, Endpoint: endpoint, Database: database}
		if err := s.introduce(attempt); err != nil {
			return nil, err
		}
		return s, nil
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

// introduce learns the server's role, and the database's schema.
func (s *Server) introduce(ctx context.Context) error {
	received := errs.NewMeter()
	roles, err := s.stream(ctx, introduction(), received)
	if err == nil {
		s.notes, err = checkRole(roles, s.Database, s.Endpoint)
	}
	if err != nil {
		return s.Explain(ctx, received, err)
	}
	s.schema = schemaIn(roles, s.Database)
	s.Standalone = !slices.ContainsFunc(roles.Rows("Database"), func(db Row) bool {
		return db.String("model") != "standalone"
	})
	return nil
}

// CheckRole fails if the answer to [RolePlan] shows that s is no longer fit to be read.
func (s *Server) CheckRole(roles *Snapshot) error {
	_, err := checkRole(roles, s.Database, s.Endpoint)
	return err
}

// Plan fits queries to the database's schema.
func (s *Server) Plan(queries []Query) *Plan {
	p := s.schema.newPlan(s.Database, queries)
	p.empty.Notes = slices.Clone(s.notes)
	return p
}

// Select implements [Selector]. It keeps the rows as they arrive, and never holds a whole reply.
func (s *Server) Select(ctx context.Context, queries []Query) (*Snapshot, error) {
	received := errs.NewMeter()
	rows, err := s.stream(ctx, s.Plan(queries), received)
	if err != nil {
		return nil, s.Explain(ctx, received, err)
	}
	return rows, nil
}

// Connect opens a connection.
func (s *Server) Connect(ctx context.Context) (net.Conn, error) {
	switch e := s.Endpoint; {
	case e.Method == "ssl" && s.TLS == nil:
		return nil, ErrNeedsTLS
	case e.Method == "ssl":
		return (&tls.Dialer{Config: s.TLS}).DialContext(ctx, "tcp", e.Target)
	case e.Method == "unix":
		return unixsocket.Dial(ctx, e.Target)
	default:
		return new(net.Dialer).DialContext(ctx, e.Method, e.Target)
	}
}

// Explain adds the likely fix to the failure of a conversation in which so much was received.
func (s *Server) Explain(ctx context.Context, received *errs.Meter, err error) error {
	var nameErr x509.HostnameError
	switch {
	case errors.As(err, &nameErr):
		err = errs.Newf(errs.ErrUnavailable,
			"%w; give the name in the certificate as the server name, or verify the chain only", nameErr)
	case IsTLSFailure(err):
		err = errs.Newf(errs.ErrUnavailable, "%w; check the key, the certificate and the CA certificate", err)
	case errors.Is(err, errNotJSON) && s.schema == nil:
		err = errs.Newf(errs.ErrWrongSource, "the peer does not speak OVSDB; check the address")
	}
	return fmt.Errorf("read %s from %s: %w", s.Database, s.Endpoint, errs.Socket(ctx, "ovsdb-server", received, err))
}

// IsTLSFailure goes by the text, since few of those errors have a type.
func IsTLSFailure(err error) bool {
	text := fmt.Sprint(err)
	return strings.Contains(text, "tls: ") || strings.Contains(text, "x509: ")
}
