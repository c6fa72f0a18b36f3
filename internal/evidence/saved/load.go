package saved

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// Load reads the node's evidence. An empty bridge means the node's own.
func (n *Node) Load(ctx context.Context, bridge string, request evidence.Request) (*evidence.Evidence, error) {
	// A file is read to its end anyway.
	request.Service = ""
	withhold := request.Withhold && !request.Needs.Has(evidence.LogicalFlows)
	request.Withhold = false
	if !request.WithoutIntent {
		request.Needs |= evidence.LogicalFlows
	}
	if request.Needs.Has(evidence.AuditRows) {
		request.Needs |= evidence.Owners
	}
	e := &evidence.Evidence{Collected: request.Needs, Chassis: n.Chassis, Local: n.local, BridgeName: cmp.Or(bridge, n.local.Bridge(n.Chassis))}
	s, err := n.choose(e.BridgeName)
	if err != nil {
		return nil, err
	}
	if known := n.local.Bridges(); bridge != "" && known != nil && !slices.Contains(known, bridge) {
		return nil, errs.Newf(errs.ErrWrongSource, "read evidence: the node has no bridge %q, only %q; name the integration bridge", bridge, known)
	}
	if s.northbound == nil && (!request.WithoutIntent || s.southbound == nil) {
		return nil, n.bundle.noNorthbound()
	}
	e.Notes = n.passedOver(s)
	if request.WithoutIntent {
		s.groups = nil
	}
	captured := n.bundle.manifestIn[s.folder()]
	if withhold && captured.vouchesFor(s.southbound, s.flows) && captured.EarlyDump == nil {
		e.Withheld = s.southbound.rowsFor(request.Southbound())
		request.Needs &^= evidence.LogicalFlows
		e.Collected = request.Needs
	}
	if err := s.parse(ctx, e, request); err != nil {
		return nil, fmt.Errorf("read evidence: %w", advise(err))
	}
	// A bridge is compared with the northbound database, so only that one's end matters then.
	e.Skewed = e.Northbound != nil && e.Southbound != nil && (e.Northbound.TornBefore(e.Southbound) || e.Bridge == nil && e.Southbound.TornBefore(e.Northbound))
	e.Time = ovsdb.LastChange(e.Northbound, e.Southbound, e.Local.Snapshot)
	if e.Southbound == nil || !tables.CanAudit(e.Southbound) {
		e.Collected, e.DatapathRows = e.Collected&^evidence.AuditRows, nil
	}
	for _, m := range slices.Concat(n.own.logs, n.podLogs(ctx)) {
		e.Log = append(e.Log, m.log...)
	}
	if captured != nil {
		captured.restore(e, s)
	}
	if err := e.Decode(n.named); err != nil {
		return e, err
	}
	return e, n.addEarlyDump(ctx, e, s, request)
}

// folder is where the databases are, and so a capture's manifest.
func (s selection) folder() string { return path.Dir(cmp.Or(s.northbound, s.southbound).name) }

func (b *Bundle) noNorthbound() error {
	const but = "found no northbound database in the evidence, and %w"
	switch {
	case len(b.unreadable) > 0:
		return fmt.Errorf(but, b.unreadable[0].Err)
	case len(b.printouts) > 0:
		return fmt.Errorf(but, b.printouts[0])
	}
	return errs.Newf(errs.ErrUnavailable,
		"the evidence has no northbound database, which says what the node should do; add ovnnb_db.db with another --from")
}

// passedOver returns notes on the files that may matter to n and are not in s.
func (n *Node) passedOver(s selection) (notes []string) {
	const most = 3
	b := n.bundle
	// Among several nodes, an unreadable file is most likely another's.
	if s.southbound == nil || s.flows == nil || s.groups == nil || n.names == nil {
		for _, u := range b.unreadable[:min(len(b.unreadable), most)] {
			notes = append(notes, "a file was passed over: "+u.Err.Error())
		}
	}
	if s.southbound == nil && len(b.printouts) > 0 {
		notes = append(notes, "a file was passed over: "+b.printouts[0].Error())
	}
	for _, dumps := range []struct {
		what   string
		chosen *member
		all    []*member
	}{{"flows", s.flows, n.own.flows}, {"groups", s.groups, n.own.groups}} {
		others := fileNames(dumps.all, dumps.chosen)
		switch {
		case len(others) == 0:
		case dumps.chosen == nil:
			notes = append(notes, fmt.Sprintf("the %s of other bridges were passed over: %s", dumps.what, plaintext.List(others, most)))
		default:
			notes = append(notes, fmt.Sprintf("the %s are those of %s; other dumps were passed over: %s",
				dumps.what, path.Base(dumps.chosen.name), plaintext.List(others, most)))
		}
	}
	if quoting := fileNames(n.own.excerpts, nil); len(quoting) > 0 {
		notes = append(notes, "texts that only quote some flows or groups were passed over: "+plaintext.List(quoting, most))
	}
	return notes
}

// fileNames names the members that are no copy of except, which may be nil.
func fileNames(members []*member, except *member) (names []string) {
	for _, m := range members {
		if except == nil || m.sum != except.sum {
			names = append(names, path.Base(m.name))
		}
	}
	return names
}

func (s selection) parse(ctx context.Context, e *evidence.Evidence, request evidence.Request) error {
	readers, ctx := errgroup.WithContext(ctx)
	read := func(m *member, use func(io.Reader) error) {
		if m != nil {
			readers.Go(func() error { return m.read(ctx, use) })
		}
	}
	readRows := func(wanted bool, m *member, queries []ovsdb.Query, rows **ovsdb.Snapshot) {
		if wanted && m != nil {
			readers.Go(func() (err error) {
				*rows, err = m.rowsFor(queries)(ctx)
				return err
			})
		}
	}
	readRows(!request.WithoutIntent, s.northbound, request.Northbound(), &e.Northbound)
	readRows(request.Needs.Has(evidence.Owners), s.northbound, tables.AuditNorthbound(request.WithoutIntent), &e.OwnerRows)
	if e.Withheld != nil {
		readers.Go(func() (err error) {
			e.Southbound, err = s.southbound.skim(ctx, request.Southbound())
			return err
		})
	} else {
		readRows(true, s.southbound, request.Southbound(), &e.Southbound)
	}
	readRows(request.Needs.Has(evidence.AuditRows), s.southbound, tables.AuditAllDatapaths(), &e.DatapathRows)
	flows, groups := newDump(s.flows, s, e.BridgeName), newDump(s.groups, s, e.BridgeName)
	flows.options.Ports = paste.NewPortNumbers(e.Local.PortNumbers(e.BridgeName))
	read(s.flows, flows.parse)
	if s.groups != s.flows {
		read(s.groups, groups.parse)
	}
	if err := readers.Wait(); err != nil || s.flows == nil {
		return err
	}
	e.Bridge, e.Notes = flows.bridge, slices.Concat(e.Notes, flows.notes, groups.notes)
	if s.groups != nil && s.groups != s.flows {
		e.Bridge.Groups, e.Bridge.Damage = groups.bridge.Groups, append(e.Bridge.Damage, groups.bridge.Damage...)
	}
	if s.flows.cleanedBySOS() || s.groups != nil && s.groups.cleanedBySOS() {
		e.Bridge.Garbled = true
		e.Bridge.Damage = append(e.Bridge.Damage, `"sos report --clean" rewrote the addresses in the dump, so they are not those of the databases`)
	}
	return nil
}

// rowsFor returns a function that reads m's database.
func (m *member) rowsFor(queries []ovsdb.Query) func(context.Context) (*ovsdb.Snapshot, error) {
	return func(ctx context.Context) (rows *ovsdb.Snapshot, err error) {
		err = m.read(ctx, func(r io.Reader) (err error) {
			rows, err = ovsdb.ReadFile(r, m.database, queries)
			return err
		})
		return rows, err
	}
}

// skim reads a captured database of which few rows are wanted.
func (m *member) skim(ctx context.Context, queries []ovsdb.Query) (rows *ovsdb.Snapshot, err error) {
	err = m.read(ctx, func(r io.Reader) (err error) {
		rows, err = ovsdb.SkimFile(r, m.database, queries)
		return err
	})
	if errors.Is(err, ovsdb.ErrRewritten) {
		return m.rowsFor(queries)(ctx)
	}
	return rows, err
}

var cleanedName = regexp.MustCompile(`sosreport-[^/]*-obfuscated`)

func (m *member) cleanedBySOS() bool { return m.contents.Obfuscated || cleanedName.MatchString(m.name) }

// A dump is what one member gives of a bridge.
type dump struct {
	*member
	options paste.Options
	bridge  *openflow.Bridge
	notes   []string
}

func newDump(m *member, s selection, bridge string) *dump {
	return &dump{
		member: m, bridge: openflow.NewBridge(),
		options: paste.Options{Bridge: bridge, SkipFlows: m != s.flows, SkipGroups: m != s.groups},
	}
}

func (d *dump) parse(r io.Reader) error {
	if d.wire {
		return wire.Decode(r, d.bridge)
	}
	d.options.LinesBefore = d.skippedLines
	d.options.Note = func(note string) { d.notes = append(d.notes, path.Base(d.name)+": "+note) }
	return paste.Parse(r, d.bridge, d.options)
}
