package ovsdb

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"

	libovsdb "github.com/ovn-org/libovsdb/ovsdb"
	"github.com/tidwall/gjson"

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
func transactions(queries []Query) iter.Seq[[]Query] {
	const mostScans = 16
	return func(yield func([]Query) bool) {
		start, scans := 0, 0
		for i, q := range queries {
			if q.Bulk && len(q.Where) > 0 {
				scans++
			}
			if scans == mostScans || i == len(queries)-1 {
				if !yield(queries[start : i+1]) {
					return
				}
				start, scans = i+1, 0
			}
		}
	}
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

	in := bufio.NewReaderSize(io.TeeReader(conn, c.received), 1<<16)
	for batch := range transactions(queries) {
		err = json.NewEncoder(conn).Encode(struct {
			ID     int    `json:"id"`
			Method string `json:"method"`
			Params []any  `json:"params"`
		}{1, "transact", libovsdb.NewTransactArgs(c.database, s.operations(batch)...)})
		if err == nil {
			err = s.readReply(in, conn, batch)
		}
		if err != nil {
			break
		}
	}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	return s.finish(), nil
}

// readReply adds the rows of the reply to a transaction. It answers the
// server's probes that come first.
func (s *Snapshot) readReply(in *bufio.Reader, to io.Writer, queries []Query) error {
	seen := newInterner()
	for {
		frame, err := splitRows(in, func(result int, text []byte) {
			if result < len(queries) {
				seen.addRow(s.tables[queries[result].Table], gjson.ParseBytes(text))
			}
		})
		if err != nil {
			return err
		}
		if frame.Get("method").Str == "echo" {
			if _, err := fmt.Fprintf(to, `{"id":%s,"result":[],"error":null}`, frame.Get("id").Raw); err != nil {
				return err
			}
			continue
		}
		if answered := frame.Get("result.#.rows").Array(); len(answered) != len(queries) {
			return fmt.Errorf("the server refused: %.200q", frame.Get("[error,result.#.details]").Raw)
		}
		return nil
	}
}

// The depths at which objects open in {"result": [{"rows": [{...}]}]}.
const (
	resultDepth = 3
	rowDepth    = 5
)

// longestPart bounds one row, and all of a message that is not rows.
const longestPart = 256 << 20

// splitRows reads one message. It hands over each row with the number of its
// result, and returns the rest.
func splitRows(in *bufio.Reader, visit func(result int, row []byte)) (gjson.Result, error) {
	var frame, row []byte
	var scan jsonScanner
	result := -1
	for {
		if _, err := in.Peek(1); err == io.EOF {
			return gjson.Result{}, io.ErrUnexpectedEOF
		} else if err != nil {
			return gjson.Result{}, err
		}
		buffered, _ := in.Peek(in.Buffered()) // cannot fail
		inRow := scan.depth >= rowDepth
		n, last := scan.toBracket(buffered, inRow)
		switch {
		case inRow:
			row = append(row, buffered[:n]...)
			if scan.depth < rowDepth {
				visit(result, row)
				frame = append(frame, '0')
			}
		case scan.depth == rowDepth:
			row, frame = append(row[:0], last), append(frame, buffered[:n-1]...)
		default:
			frame = append(frame, buffered[:n]...)
		}
		_, _ = in.Discard(n) // cannot fail
		if !inRow && last == '{' && scan.depth == resultDepth {
			result++
		}
		switch {
		case len(frame) > longestPart || len(row) > longestPart:
			return gjson.Result{}, errs.Newf(errs.ErrLimit, "the server sent a row of more than %d MiB", longestPart>>20)
		case scan.depth <= 0 && last != 0 && !json.Valid(frame):
			return gjson.Result{}, errs.Newf(errs.ErrMalformed, "the server's answer is not JSON")
		case scan.depth <= 0 && last != 0:
			return gjson.ParseBytes(frame), nil
		}
	}
}

// A jsonScanner follows the nesting of JSON that comes in pieces.
type jsonScanner struct {
	depth           int
	quoted, escaped bool
}

// toBracket scans through the next bracket, or within a row through the one
// that ends it. It returns the bytes scanned, and the bracket or 0.
func (s *jsonScanner) toBracket(text []byte, inRow bool) (n int, bracket byte) {
	for i, c := range text {
		switch {
		case s.escaped:
			s.escaped = false
		case s.quoted:
			s.quoted, s.escaped = c != '"', c == '\\'
		case c == '"':
			s.quoted = true
		case c == '{' || c == '[':
			s.depth++
			if !inRow {
				return i + 1, c
			}
		case c == '}' || c == ']':
			s.depth--
			if s.depth < rowDepth {
				return i + 1, c
			}
		}
	}
	return len(text), 0
}
