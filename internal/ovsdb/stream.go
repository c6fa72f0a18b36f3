package ovsdb

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ovnverify/ovnverify/internal/errs"
)

var errNotJSON = errs.Newf(errs.ErrMalformed, "the server's answer is not JSON")

// stream sends a plan's transactions on a connection of their own, and keeps the rows as they arrive.
func (s *Server) stream(ctx context.Context, plan *Plan, received io.Writer) (*Snapshot, error) {
	conn, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	rows := plan.Snapshot(nil)
	in := scanStream(bufio.NewReaderSize(io.TeeReader(conn, received), 1<<16))
	for _, batch := range transactions(plan.Queries) {
		_, writeErr := fmt.Fprintf(conn, `{"id":1,"method":"transact","params":%s}`, plan.request(batch))
		// After a failed write, the server's own words on why are still to be read.
		if err := cmp.Or(rows.readReply(in, conn, batch), writeErr); err != nil {
			return nil, err
		}
	}
	return rows.finish(), nil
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
			return errNotJSON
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
