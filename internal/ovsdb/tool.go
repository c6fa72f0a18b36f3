package ovsdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// A Tool runs ovsdb-client with these arguments and returns what it prints.
type Tool func(ctx context.Context, args ...string) (string, error)

// ErrNoServer is for an address at which ovsdb-client found nothing to talk to.
var ErrNoServer = errors.New("no server")

// DialTool is Dial through ovsdb-client, for a server that only another
// machine can reach. Given a whole list, ovsdb-client would wait for a member
// that hangs, and believe one that is cut off.
func DialTool(ctx context.Context, tool Tool, address, database string) (Conn, error) {
	timedOut := false // if so, the node itself may be what hangs
	return firstMember(address, database, func(endpoint Endpoint, left int) (Conn, error) {
		if timedOut {
			return nil, fmt.Errorf("%s was not tried", endpoint)
		}
		c := &toolConn{tool: tool, endpoint: endpoint, database: database}
		if err := c.open(ctx, left > 1); err != nil {
			timedOut = errors.Is(err, context.DeadlineExceeded)
			return nil, c.explain(err)
		}
		return c, nil
	})
}

type toolConn struct {
	tool     Tool
	endpoint Endpoint
	database string
	schema   schema
	notes    []string
}

func (c *toolConn) open(ctx context.Context, impatient bool) error {
	var options []string
	if impatient {
		options = []string{fmt.Sprintf("--timeout=%.0f", memberPatience.Seconds())}
	}
	roles, err := c.query(ctx, roleSchema, serverDB, roleQuery, options...)
	// The tool's status does not say what it met, and its words may not reach us.
	if errors.Is(err, errs.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded) {
		return errs.Newf(ErrNoServer, "%w", err)
	} else if err != nil {
		return err
	}
	c.notes, err = checkRole(roles, c.database, c.endpoint)
	if err != nil {
		return err
	}
	doc, err := c.call(ctx, "get-schema", c.endpoint.String(), c.database)
	c.schema = parseSchema(doc)
	return err
}

func (c *toolConn) Close() {}

func (c *toolConn) explain(err error) error {
	return fmt.Errorf("read %s from %s: %w", c.database, c.endpoint, err)
}

func (c *toolConn) call(ctx context.Context, args ...string) ([]byte, error) {
	out, err := c.tool(ctx, append([]string{"--no-leader-only"}, args...)...)
	if err != nil {
		return nil, err
	}
	// A login banner may come first.
	out = out[max(strings.Index("\n"+out, "\n{"), strings.Index("\n"+out, "\n[{"), 0):]
	doc := []byte(out)
	if !json.Valid(doc) {
		return nil, errs.Newf(errs.ErrMalformed,
			"ovsdb-client's output is not whole JSON (%.40q); run it without a terminal", out)
	}
	return doc, nil
}

func (c *toolConn) Select(ctx context.Context, queries []Query) (*Snapshot, error) {
	s, err := c.query(ctx, c.schema, c.database, queries)
	if err != nil {
		return nil, c.explain(err)
	}
	s.Notes = slices.Clone(c.notes)
	return s, nil
}

func (c *toolConn) query(
	ctx context.Context, sch schema, database string, queries []Query, options ...string,
) (*Snapshot, error) {
	s, queries := sch.plan(database, queries)
	for _, batch := range transactions(queries) {
		request, err := json.Marshal(libovsdb.NewTransactArgs(database, s.operations(batch)...))
		if err != nil {
			return nil, err
		}
		// "query" cannot commit.
		doc, err := c.call(ctx, append(options, "query", c.endpoint.String(), string(request))...)
		if err != nil {
			return nil, err
		}
		if err := s.addResults(new(scanner).over(doc), batch); err != nil {
			return nil, errs.Newf(errs.ErrUnavailable, "%w", err)
		}
	}
	return s.finish(), nil
}
