package ovsdb

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// A Tool runs ovsdb-client with these arguments and returns what it prints.
type Tool func(ctx context.Context, args ...string) (string, error)

// DialTool opens a database through ovsdb-client, for a server that only
// another machine can reach.
func DialTool(ctx context.Context, tool Tool, address, database string) (Conn, error) {
	endpoints, err := ParseAddress(address)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", database, err)
	}
	list := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		list[i] = endpoint.String()
	}
	c := &toolConn{tool: tool, address: strings.Join(list, ","), database: database}
	doc, err := c.call(ctx, "get-schema", database)
	if err != nil {
		return nil, err
	}
	c.schema = parseSchema(doc)
	return c, nil
}

type toolConn struct {
	tool              Tool
	address, database string
	schema            schema
}

func (c *toolConn) Close() {}

func (c *toolConn) call(ctx context.Context, command, argument string) (gjson.Result, error) {
	out, err := c.tool(ctx, "--no-leader-only", command, c.address, argument)
	// A login banner may come first.
	out = out[max(strings.Index("\n"+out, "\n{"), strings.Index("\n"+out, "\n[{"), 0):]
	if err == nil && !json.Valid([]byte(out)) {
		err = errs.Newf(errs.ErrMalformed, "ovsdb-client's output is not whole JSON (%.40q); run it without a terminal", out)
	}
	if err != nil {
		return gjson.Result{}, fmt.Errorf("read %s from %s: %w", c.database, c.address, err)
	}
	return gjson.Parse(out), nil
}

func (c *toolConn) Select(ctx context.Context, queries []Query) (*Snapshot, error) {
	s, queries := c.schema.plan(c.database, queries)
	request, err := json.Marshal(libovsdb.NewTransactArgs(c.database, s.operations(queries)...))
	if err != nil {
		return nil, err
	}
	doc, err := c.call(ctx, "query", string(request)) // "query" cannot commit
	if err != nil {
		return nil, err
	}
	results, seen := doc.Array(), interner{}
	for i, q := range queries {
		var rows gjson.Result
		if i < len(results) {
			rows = results[i].Get("rows")
		}
		if !rows.IsArray() {
			return nil, errs.Newf(errs.ErrUnavailable, "read %s from %s: the server refused: %.200q", c.database, c.address, doc.Raw)
		}
		t := s.tables[q.Table]
		for _, from := range rows.ForEach {
			row := t.newRow(seen.atom(from.Get("_uuid")))
			seen.update(row, from, false)
			t.rows = append(t.rows, row)
		}
	}
	return s.finish(), nil
}
