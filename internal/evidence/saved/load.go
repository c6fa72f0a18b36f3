package saved

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/text"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Load reads the node's evidence. An empty bridge means the node's own.
func (n *Node) Load(ctx context.Context, bridge string) (*Evidence, error) {
	e := &Evidence{Chassis: n.Chassis, Local: n.local, BridgeName: cmp.Or(bridge, n.local.Bridge(n.Chassis))}
	s, err := n.choose(e.BridgeName)
	if err != nil {
		return nil, err
	}
	unreadable := n.bundle.unreadable
	switch known := n.local.Bridges(); {
	case bridge != "" && known != nil && !slices.Contains(known, bridge):
		return nil, errs.Newf(errs.ErrWrongSource, "read evidence: the node has no bridge %q, only %q; name the integration bridge", bridge, known)
	case s.northbound == nil && len(unreadable) > 0:
		return nil, fmt.Errorf("found no northbound database in the evidence, and %w", unreadable[0].Err)
	case s.northbound == nil:
		return nil, errs.Newf(errs.ErrUnavailable,
			"the evidence has no northbound database, which says what the node should do; add ovnnb_db.db with another --from")
	case s.southbound == nil || s.flows == nil || s.groups == nil:
		for _, u := range unreadable[:min(len(unreadable), 3)] {
			e.Notes = append(e.Notes, "a file was passed over: "+u.Err.Error())
		}
	}
	if err := e.parse(ctx, s); err != nil {
		return nil, fmt.Errorf("read evidence: %w", advise(err))
	}
	// A bridge is compared with the northbound database, so only that one's end matters then.
	e.Skewed = e.Southbound != nil && (e.Northbound.TornBefore(e.Southbound) || e.Bridge == nil && e.Southbound.TornBefore(e.Northbound))
	for _, m := range n.owned(n.bundle.logs) {
		e.Log = append(e.Log, m.log...)
	}
	for _, m := range n.bundle.manifests {
		if path.Dir(m.name) == path.Dir(s.northbound.name) {
			m.manifest.restore(e, s)
		}
	}
	return e, nil
}

func (e *Evidence) parse(ctx context.Context, s selection) error {
	var mu sync.Mutex
	var dumps []*openflow.Bridge
	parse := func(m *member, r io.Reader) (err error) {
		switch m {
		case s.northbound:
			e.Northbound, err = ovsdb.ReadFile(r, tables.NorthboundDB, tables.Northbound(""))
		case s.southbound:
			e.Southbound, err = ovsdb.ReadFile(r, tables.SouthboundDB, tables.WholeSouthbound())
		default:
			dump := openflow.NewBridge()
			if m.wire {
				err = wire.Decode(r, dump)
			} else {
				err = text.Parse(r, dump, text.Options{Bridge: e.BridgeName, SkipFlows: m != s.flows, SkipGroups: m != s.groups})
			}
			mu.Lock()
			defer mu.Unlock()
			if dumps = append(dumps, dump); m == s.flows {
				e.Bridge = dump
			}
		}
		return err
	}

	members := slices.DeleteFunc([]*member{s.northbound, s.southbound, s.flows, s.groups}, func(m *member) bool { return m == nil })
	readers, ctx := errgroup.WithContext(ctx)
	for source, members := range bySource(slices.Compact(members)) {
		readers.Go(func() error { return read(ctx, source, members, parse) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for _, dump := range dumps {
		if e.Bridge != nil && dump != e.Bridge {
			e.Bridge.Groups, e.Bridge.Damage = dump.Groups, append(e.Bridge.Damage, dump.Damage...)
		}
	}
	return nil
}

func bySource(members []*member) map[string][]*member {
	sources := map[string][]*member{}
	for _, m := range members {
		sources[m.source] = append(sources[m.source], m)
	}
	return sources
}

// read hands over the content of some members of one source, in at most one pass.
func read(ctx context.Context, source string, members []*member, use func(*member, io.Reader) error) error {
	// The error is kept apart, or the walk would take it for a member to skip.
	var failure error
	wanted := map[int]*member{}
	hand := func(m *member, r io.Reader) error {
		if err := use(m, r); err != nil {
			failure = damaged(m.name, err)
		}
		return failure
	}
	for _, m := range members {
		if m.data == nil {
			wanted[m.ordinal] = m
		} else if hand(m, cancelable{bytes.NewReader(m.data), ctx.Err}) != nil {
			return cmp.Or(ctx.Err(), failure)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	err := walkFile(ctx, source, func(l leaf) error {
		if m := wanted[l.ordinal]; m != nil {
			if delete(wanted, l.ordinal); hand(m, l) != nil || len(wanted) == 0 {
				return errStop
			}
		}
		return nil
	}, func(string, error) {})
	if err == nil && failure == nil && len(wanted) > 0 {
		return errs.Newf(errs.ErrMalformed, "%s changed while it was read", source)
	}
	return cmp.Or(err, failure)
}
