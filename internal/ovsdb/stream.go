package ovsdb

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// libovsdb holds a whole reply, and then each row several times over. For
// 200,000 logical flows that is a gigabyte, so a transaction with a bulk query
// is sent on a connection of its own, and its rows are kept as they arrive.

func isBulk(queries []Query) bool {
	return slices.ContainsFunc(queries, func(q Query) bool { return q.Bulk })
}

// transactions divides queries so that none holds the server for many long
// scans: it serves no other client meanwhile.
func transactions(queries []Query) (batches [][]Query) {
	const mostScans = 16
	start, scans := 0, 0
	for i, q := range queries {
		if q.Bulk && len(q.Where) > 0 {
			scans++
		}
		if scans == mostScans || i == len(queries)-1 {
			batches = append(batches, queries[start:i+1])
			start, scans = i+1, 0
		}
	}
	return batches
}

func (c *socketConn) stream(ctx context.Context, queries []Query) (*Snapshot, error) {
	sch := convertSchema(c.client.Schema())
	if len(sch) == 0 {
		return nil, io.ErrUnexpectedEOF // libovsdb forgets the schema with the connection
	}
	s, queries := sch.plan(c.database, queries)
	conn, err := dialServer(ctx, c.endpoint, c.config.TLS)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	in := scanStream(bufio.NewReaderSize(io.TeeReader(conn, c.received), 1<<16))
	for _, batch := range transactions(queries) {
		err = json.NewEncoder(conn).Encode(struct {
			ID     int    `json:"id"`
			Method string `json:"method"`
			Params []any  `json:"params"`
		}{1, "transact", libovsdb.NewTransactArgs(c.database, s.operations(batch)...)})
		if err == nil {
			err = s.readReply(in, conn, batch)
		}
		if err != nil {
			return nil, err
		}
	}
	return s.finish(), nil
}

// readReply adds the rows of the reply to a transaction. It answers the
// server's probes that come first.
func (s *Snapshot) readReply(in *scanner, to io.Writer, queries []Query) error {
	for {
		refused, others := refusal(""), map[string]string{}
		for name := range in.members {
			switch name := string(name); name {
			case "result":
				refused = s.addResults(in, queries)
			case "id", "method", "error":
				others[name] = string(in.value())
			default:
				in.value()
			}
		}
		switch badSyntax := errors.As(in.err, new(*jsontext.SyntacticError)); {
		case in.stream.N <= 0:
			return errs.Newf(errs.ErrLimit, "the server sent a value of more than %d MiB", longestValue>>20)
		case errors.Is(in.err, io.EOF), errors.Is(in.err, io.ErrUnexpectedEOF):
			return io.ErrUnexpectedEOF
		case badSyntax:
			return errs.Newf(errs.ErrMalformed, "the server's answer is not JSON")
		case in.err != nil:
			return cmp.Or(errors.Unwrap(in.err), in.err) // the connection's own error
		case cmp.Or(others["error"], "null") != "null":
			return refusal(others["error"])
		case others["method"] != `"echo"`:
			return refused
		}
		if _, err := fmt.Fprintf(to, `{"id":%s,"result":[],"error":null}`, others["id"]); err != nil {
			return err
		}
	}
}
