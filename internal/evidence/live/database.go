package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/recent"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/libclient"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// ErrNotFound is for a database that nobody named and no usual place has.
// ErrNotFound is for a socket that is in none of the usual places.
var ErrNotFound = fmt.Errorf("not found: %w", errs.ErrUnavailable)

var flagFor = map[string]string{tables.NorthboundDB: "--nb", tables.SouthboundDB: "--sb", tables.LocalDB: "--ovs"}

// read selects from the database that the user named, or else from the first
// candidate that has a server behind it.
func (l *Live) read(
	ctx context.Context, database string, local func() (localdb.DB, error), queries []ovsdb.Query,
) (*ovsdb.Snapshot, error) {
	shared := database != tables.LocalDB
	if address := cmp.Or(l.address(database), l.named(database)); address != "" {
		l.found.Store(database, address)
		return l.selectAt(ctx, database, address, queries, shared)
	}

	var tried []string
	var firstFailure error
	for address := range l.candidates(ctx, database, local) {
		if address == "" || slices.Contains(tried, address) {
			continue
		}
		tried = append(tried, address)
		s, err := l.selectAt(ctx, database, address, queries, shared)
		switch {
		case err == nil:
			l.found.Store(database, address)
			return s, nil
		case !meansAbsent(err) || ctx.Err() != nil:
			return nil, err
		case firstFailure == nil && !errors.Is(err, fs.ErrNotExist):
			firstFailure = err
		}
	}
	if local != nil {
		if _, err := local(); err != nil {
			return nil, err // the likelier cause, such as a wrong container
		}
	}
	if firstFailure != nil {
		return nil, errs.Newf(ErrNotFound, "%w (or give its address with %s)", firstFailure, flagFor[database])
	}
	return nil, errs.Newf(ErrNotFound,
		"read %s: no socket at %s; run where OVN's sockets are, or give its address with %s",
		database, strings.Join(tried[:min(len(tried), 3)], ", "), flagFor[database])
}

// SelectOwn selects from a database that has answered, and shares the rows with no other node.
func (l *Live) SelectOwn(ctx context.Context, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	return l.selectAt(ctx, database, l.address(database), queries, false)
}

// address returns where a database has answered, or "".
func (l *Live) address(database string) string {
	found, _ := l.found.Load(database)
	address, _ := found.(string)
	return address
}

// meansAbsent tells an empty place from a server that fails, which the user must hear of.
func meansAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) ||
		errors.Is(err, ovsdb.ErrNeedsTLS) || errors.Is(err, ovsdb.ErrNoServer)
}

func (l *Live) selectAt(
	ctx context.Context, database, address string, queries []ovsdb.Query, shared bool,
) (*ovsdb.Snapshot, error) {
	if l.Remote == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout)
		defer cancel()
	}
	server, known, err := l.findServer(ctx, database, address)
	if err != nil {
		return nil, err
	}
	var rows *ovsdb.Snapshot
	if shared && l.Shared != nil {
		terms := recent.Terms{After: l.lastRead, Patience: l.Timeout / 4}
		rows, err = l.Shared.selectOnce(ctx, server, database, address, queries, terms)
	} else {
		rows, err = server.Select(ctx, queries)
	}
	switch {
	case err == nil && l.Remote != nil:
		l.servers.Store(database+address, server)
	case err != nil && known:
		// Its schema may have changed, or another member of its cluster may have to answer.
		l.servers.Delete(database + address)
		if ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
			return l.selectAt(ctx, database, address, queries, shared)
		}
	}
	return rows, err
}

// findServer returns the server at an address. known is set if it was found for an earlier select.
func (l *Live) findServer(ctx context.Context, database, address string) (_ ovsdb.Selector, known bool, _ error) {
	if l.Remote == nil {
		tlsConfig, err := l.TLS.config()
		if err != nil {
			return nil, false, err
		}
		config := ovsdb.Config{Address: l.absolute(address), TLS: tlsConfig, Logger: l.Logger}
		server, err := libclient.Find(ctx, config, database)
		return server, false, err
	}
	stored, _ := l.servers.Load(database + address)
	if server, ok := stored.(ovsdb.Selector); ok {
		return server, true, nil
	}
	if err := exec.Plain("address", strings.ReplaceAll(address, ", ", ",")); err != nil {
		return nil, false, err
	}
	server, err := ovsdb.FindByTool(ctx, l.runClient, address, database)
	return server, false, err
}

// runClient is the node's [ovsdb.Tool].
func (l *Live) runClient(ctx context.Context, runs [][]string) []ovsdb.Output {
	commands := make([][]string, len(runs))
	for i, args := range runs {
		commands[i] = slices.Concat([]string{"ovsdb-client", l.Remote.TimeoutFlag()}, l.TLS.flags(), args)
	}
	return l.Remote.Outputs(ctx, commands...)
}
