package ovsdb

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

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
	call := func(method string, params []byte, r receiver) error {
		_, writeErr := fmt.Fprintf(conn, `{"id":1,"method":%q,"params":%s}`, method, params)
		// After a failed write, the server's own words on why are still to be read.
		return cmp.Or(readReply(in, conn, r), writeErr)
	}
	sparse, queries := rows.takeSparse(plan.Queries)
	var update func(*scanner)
	if sparse != nil {
		update = sparse.apply
		first := func(in *scanner) error {
			sparse.apply(in)
			return nil
		}
		if err := call("monitor_cond", sparse.request(plan), receiver{result: first}); err != nil {
			return nil, err
		}
	}
	for _, batch := range transactions(queries) {
		result := func(in *scanner) error { return rows.addResults(in, batch) }
		if err := call("transact", plan.request(batch), receiver{result, update}); err != nil {
			return nil, err
		}
		update = nil // the first transaction sets the moment
	}
	if sparse != nil {
		sparse.finish()
	}
	return rows.finish(), nil
}

// A receiver reads the result of a call, and returns the server's refusal. update, if set, reads a monitor's changes.
type receiver struct {
	result func(*scanner) error
	update func(*scanner)
}

// readReply reads up to the end of the reply to a call. It answers the server's probes that come first.
func readReply(in *scanner, to io.Writer, r receiver) error {
	for {
		refused, others := refusal(""), map[string]string{}
		for name := range in.members {
			switch name := string(name); name {
			case "result":
				refused = r.result(in)
			case "params": // of a probe, which has none, or of an update: the monitor's id, and its changes
				for range in.elements {
					if r.update != nil && in.next() == '{' {
						r.update(in)
					} else {
						in.value()
					}
				}
			case "id", "method", "error":
				others[name] = string(in.value())
			default:
				in.value()
			}
		}
		switch {
		case in.stream.N <= 0:
			return errs.Newf(errs.ErrLimit, "the server sent a value of more than %d MiB", longestValue>>20)
		case errors.Is(in.err, io.EOF), errors.Is(in.err, io.ErrUnexpectedEOF):
			return io.ErrUnexpectedEOF
		case in.err != nil:
			return cmp.Or(in.stream.err, errNotJSON)
		case cmp.Or(others["error"], "null") != "null":
			return refusal(others["error"])
		case others["method"] == `"update2"`:
			continue
		case others["method"] != `"echo"`:
			return refused
		}
		if _, err := fmt.Fprintf(to, `{"id":%s,"result":[],"error":null}`, others["id"]); err != nil {
			return err
		}
	}
}
