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
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// errNotFound is for a database that nobody named and no usual place has.
var errNotFound = fmt.Errorf("not found: %w", errs.ErrUnavailable)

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
		return nil, errs.Newf(errNotFound, "%w (or give its address with %s)", firstFailure, flagFor[database])
	}
	return nil, errs.Newf(errNotFound,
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
	conn, err := l.dial(ctx, database, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if shared && l.Shared != nil {
		return l.Shared.selectOnce(ctx, conn, address, queries,
			recent.Terms{After: l.lastRead, Patience: l.Timeout / 4})
	}
	return conn.Select(ctx, queries)
}

func (l *Live) dial(ctx context.Context, database, address string) (ovsdb.Conn, error) {
	if l.Remote == nil {
		tlsConfig, err := l.TLS.config()
		if err != nil {
			return nil, err
		}
		return ovsdb.Dial(ctx, ovsdb.Config{Address: l.absolute(address), TLS: tlsConfig, Logger: l.Logger}, database)
	}
	if err := exec.Plain("address", strings.ReplaceAll(address, ", ", ",")); err != nil {
		return nil, err
	}
	return ovsdb.DialTool(ctx, func(ctx context.Context, args ...string) (string, error) {
		return l.Remote.Output(ctx,
			slices.Concat([]string{"ovsdb-client", l.Remote.TimeoutFlag()}, l.TLS.flags(), args)...)
	}, address, database)
}
