// Package live finds a live node's databases and bridge, and reads them
// concurrently: over their sockets, or through the tools on the node.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Live is a running node. Its fields are those of the root package's Config.
type Live struct {
	NB, SB, OVS, Bridge, Chassis string
	TLS                          TLS
	Timeout                      time.Duration
	Logger                       *slog.Logger
	// Remote is nil if the sockets are on this machine.
	Remote *exec.Node
	// Shared, if not nil, lets nodes with the same databases share reads.
	Shared *Shared
	// Root is put before the usual places. Only tests set it.
	Root string

	// found has the address of each database that has answered.
	found sync.Map
	// lastRead is when the previous sample ended.
	lastRead   time.Time
	controller controllerHistory
}

// Read takes one sample.
func (l *Live) Read(ctx context.Context, request evidence.Request) (*evidence.Evidence, error) {
	defer func() { l.lastRead = time.Now() }()
	if l.Remote != nil {
		if err := l.Remote.Reach(ctx); err != nil {
			return nil, err
		}
	}
	readers, ctx := errgroup.WithContext(ctx)
	e := &evidence.Evidence{Chassis: l.Chassis, Collected: request.Needs, Time: time.Now()}
	// Either of these two can be done without.
	var noLocal, noSouthbound error
	local := sync.OnceValues(func() (localdb.DB, error) {
		s, err := l.read(ctx, tables.LocalDB, nil, tables.Local())
		if errors.Is(err, errNotFound) && l.Remote == nil && exists(l.bridgeSocket(cmp.Or(l.Bridge, localdb.DefaultBridge))) {
			noLocal = err // the bridge is there, and the southbound database may name the chassis
			return localdb.DB{}, nil
		} else if err != nil {
			return localdb.DB{}, err
		}
		return localdb.New(s), nil
	})
	intent := sync.OnceValues(func() (_ *ovnnb.Intent, err error) {
		if err := l.readNorthbound(ctx, e, request, local); err != nil {
			return nil, err
		}
		err = e.DecodeIntent()
		return e.Intent, err
	})
	if !request.WithoutIntent || request.Needs.Has(evidence.Owners) {
		readers.Go(func() error {
			_, err := intent()
			return err
		})
	}
	southbound := sync.OnceValue(func() (err error) {
		e.Southbound, err = l.read(ctx, tables.SouthboundDB, local, request.Southbound())
		if errors.Is(err, errNotFound) {
			noSouthbound = err
			return nil
		} else if err != nil || !request.Needs.Has(evidence.AuditRows) {
			return err
		}
		db, err := local()
		if err == nil {
			e.DatapathRows, err = l.readDatapathRows(ctx, request, e.Southbound, db)
		}
		return err
	})
	readers.Go(southbound)
	readers.Go(func() (err error) {
		e.Local, err = local()
		if err != nil {
			return err
		}
		if e.Local.MatchesNorthd(l.Chassis) {
			e.ControllerRelease = l.controllerRelease(ctx)
		}
		err = l.readBridge(ctx, e, request, intent, southbound)
		if err != nil && noLocal != nil && ctx.Err() == nil {
			return fmt.Errorf("%w; also, %s", err, noLocal.Error())
		}
		return err
	})
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	for _, absent := range []error{noSouthbound, noLocal} {
		if absent != nil {
			e.Notes = append(e.Notes, absent.Error())
		}
	}
	if e.Southbound != nil && request.Withhold && request.Needs.Has(evidence.LogicalFlows) {
		withhold(e, request)
	}
	return e, e.Decode(l.Chassis != "")
}

// WithLogicalFlows is [evidence.Evidence.WithLogicalFlows] for the last sample.
func (l *Live) WithLogicalFlows(ctx context.Context, e *evidence.Evidence, request evidence.FlowRequest) (*evidence.Evidence, error) {
	return e.WithLogicalFlows(request, func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		return l.selectAt(ctx, tables.SouthboundDB, l.address(tables.SouthboundDB), queries, false)
	})
}

// address returns where a database has answered.
func (l *Live) address(database string) string {
	address, _ := l.found.Load(database)
	return fmt.Sprint(address)
}

// bridgeName returns the integration bridge's name in the node's own database.
func (l *Live) bridgeName(local localdb.DB) string {
	name := paste.BridgeName(cmp.Or(l.Bridge, local.Bridge(l.Chassis)))
	if known := local.Bridges(); known != nil && !slices.Contains(known, name) && isPath(l.Bridge) {
		return local.Bridge(l.Chassis) // a socket that was linked under another name
	}
	return name
}

func (l *Live) readBridge(ctx context.Context, e *evidence.Evidence, request evidence.Request, intent func() (*ovnnb.Intent, error), southbound func() error) error {
	name := cmp.Or(l.Bridge, e.Local.Bridge(l.Chassis))
	e.BridgeName, e.Bridge = l.bridgeName(e.Local), openflow.NewBridge()
	e.Bridge.SkipGroups = request.WithoutIntent
	if known := e.Local.Bridges(); known != nil && !slices.Contains(known, e.BridgeName) && !isPath(name) {
		return errs.Newf(errs.ErrWrongSource, "read flows: Open vSwitch has no bridge %q, only %q; name the integration bridge", name, known)
	}
	vips := func() ([]ovnnb.VIP, error) {
		rows, err := intent()
		if err != nil {
			return nil, err
		}
		return everyVIP(rows), nil
	}
	if request.Service != "" {
		all, err := vips()
		if err != nil {
			return err
		}
		e.Bridge.Destinations = addresses(all)
		if request.Needs.Has(evidence.Wiring) {
			if err := southbound(); err != nil {
				return err
			}
			addReplyAddresses(e)
		}
	}

	if l.Remote != nil {
		if l.OVS != "" || isPath(name) {
			name = "unix:" + l.bridgeSocket(name)
		}
		return l.Remote.ReadBridge(ctx, name, e.Bridge, func() (most int, err error) {
			all, err := vips()
			for _, v := range all {
				most = max(most, len(v.Backends), strings.Count(v.Value, ",")+1)
			}
			return most, err
		})
	}
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	return wire.Read(ctx, l.bridgeSocket(name), e.Bridge)
}

// everyVIP lists the VIPs, with each template as every chassis sees it.
func everyVIP(intent *ovnnb.Intent) (vips []ovnnb.VIP) {
	for _, lb := range intent.LoadBalancers {
		vips = append(vips, lb.VIPs...)
		for _, variables := range intent.Variables {
			for _, v := range lb.VIPs {
				if lb.Template {
					expanded, _ := lb.Expand(v, variables)
					vips = append(vips, expanded)
				}
			}
		}
	}
	return vips
}

func addresses(vips []ovnnb.VIP) map[netip.Addr]bool {
	set := map[netip.Addr]bool{}
	for _, v := range vips {
		set[v.Addr.Addr()] = true
		for _, backend := range v.Backends {
			set[backend.Addr()] = true
		}
	}
	return set
}

// addReplyAddresses adds to the bridge's Destinations those that a reply can
// have: of the node's own pods, of routers, and of their NAT rules.
func addReplyAddresses(e *evidence.Evidence) {
	if e.Southbound == nil {
		return
	}
	plugged := map[string]bool{}
	for _, iface := range e.Local.Interfaces(e.BridgeName) {
		plugged[iface.LogicalPort] = true
	}
	for _, row := range e.Southbound.Rows("Port_Binding") {
		if row.String("type") == "" && !plugged[row.String("logical_port")] {
			continue
		}
		for _, ip := range portaddr.IPs(slices.Concat(row.Strings("mac"), row.Strings("nat_addresses"))) {
			e.Bridge.Destinations[ip.Addr()] = true
		}
	}
}
