package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
)

// A reading is the [part.Node] for one sample.
type reading struct {
	*Live
	sample *part.Sample
	// Either of these two databases can be done without. The errors become notes.
	noLocal, noSouthbound error
}

func (r *reading) Select(ctx context.Context, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	var local func() (localdb.DB, error)
	if database != tables.LocalDB {
		local = func() (localdb.DB, error) {
			err := r.sample.Await(part.Local)
			return r.sample.Local, err
		}
	}
	rows, err := r.read(ctx, database, local, queries)
	hasBridge := func() bool { return exists(r.BridgeSocket(cmp.Or(r.Bridge, localdb.DefaultBridge))) }
	switch {
	case !errors.Is(err, ErrNotFound):
	case database == tables.SouthboundDB:
		r.noSouthbound, err = err, nil
	case database == tables.LocalDB && r.Remote == nil && hasBridge():
		r.noLocal, err = err, nil // the bridge is there, and the southbound database may name the chassis
	}
	return rows, err
}

// givenBridge returns the integration bridge as the user or the node gave it: a name, or a socket.
func (l *Live) givenBridge(local localdb.DB) string { return cmp.Or(l.Bridge, local.Bridge(l.Chassis)) }

func (r *reading) IntegrationBridge(local localdb.DB) (string, error) {
	name, known := paste.BridgeName(r.givenBridge(local)), local.Bridges()
	switch {
	case known == nil || slices.Contains(known, name):
	case isPath(r.Bridge):
		return local.Bridge(r.Chassis), nil // a socket that was linked under another name
	case !isPath(r.givenBridge(local)):
		return "", errs.Newf(errs.ErrWrongSource,
			"read flows: Open vSwitch has no bridge %q, only %q; name the integration bridge", name, known)
	}
	return name, nil
}

func (r *reading) ReadBridge(
	ctx context.Context, name string, into *openflow.Bridge, mostBackends func() (int, error),
) error {
	if name == r.sample.BridgeName {
		name = r.givenBridge(r.sample.Local)
	}
	if r.Remote != nil {
		return r.Remote.ReadBridge(ctx, r.remoteBridge(name), into, mostBackends)
	}
	if into.Destinations != nil {
		if _, err := mostBackends(); err != nil { // which completes them
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	err := wire.Read(limited, r.BridgeSocket(name), into)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if r.noLocal != nil {
		err = fmt.Errorf("%w; also, %s", err, r.noLocal.Error())
	}
	return errs.Newf(errs.ErrBridge, "%w", err)
}

// remoteBridge returns what to call a bridge on ovs-ofctl's command line.
func (l *Live) remoteBridge(name string) string {
	if l.OVS != "" || isPath(name) {
		return "unix:" + l.BridgeSocket(name)
	}
	return name
}
