package saved

import (
	"context"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/paste"
)

// chosenFiles are the [part.Files] of one node.
type chosenFiles struct {
	node   *Node
	chosen selection
	read   rowReader
	// integrationBridge is that one's name. Any other is a gateway bridge.
	integrationBridge string
	// skim is set if few of the rows of a capture's southbound database are wanted.
	skim bool
	// These leave out some of the dumps, or all.
	withoutGroups, withoutBridges bool
}

// A rowReader is like [ovsdb.ReadFile].
type rowReader func(r io.Reader, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error)

func (m *member) rows(ctx context.Context, queries []ovsdb.Query, read rowReader) (rows *ovsdb.Snapshot, err error) {
	err = m.read(ctx, func(r io.Reader) (err error) {
		rows, err = read(r, m.database, queries)
		return err
	})
	return rows, err
}

func (f *chosenFiles) Read(ctx context.Context, name part.Name, use func(io.Reader) error) error {
	return f.chosen[name].read(ctx, use)
}

func (f *chosenFiles) ReadEach(ctx context.Context, name part.Name, use func(string, io.Reader) error) error {
	for _, m := range f.node.own[name] {
		if err := m.read(ctx, func(r io.Reader) error { return use(m.name, r) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *chosenFiles) Select(ctx context.Context, name part.Name, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	m := f.chosen[name]
	if f.skim && name == part.Southbound {
		if rows, err := m.rows(ctx, queries, ovsdb.SkimFile); !errors.Is(err, ovsdb.ErrRewritten) {
			return rows, err
		}
	}
	return m.rows(ctx, queries, f.read)
}

func (f *chosenFiles) Bridge(ctx context.Context, name string) (*openflow.Bridge, []string, error) {
	if f.withoutBridges {
		return nil, nil, nil
	}
	choose := f.node.chooseGatewayDumps
	if name == f.integrationBridge {
		choose = f.node.chooseDumps
	}
	flowFile, groupFile, err := choose(name)
	if err != nil {
		return nil, nil, err
	}
	if f.withoutGroups {
		groupFile = nil
	}
	ports := paste.NewPortNumbers(f.node.local.PortNumbers(name))
	flows := newDump(flowFile, paste.Options{Bridge: name, SkipGroups: flowFile != groupFile, Ports: ports})
	groups := newDump(groupFile, paste.Options{Bridge: name, SkipFlows: true})
	apart := groupFile != nil && groupFile != flowFile
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return flowFile.read(ctx, flows.parse) })
	if apart {
		workers.Go(func() error { return groupFile.read(ctx, groups.parse) })
	}
	if err := workers.Wait(); err != nil || flowFile == nil {
		return nil, nil, err
	}
	bridge := flows.bridge
	if apart {
		bridge.Groups, bridge.Damage = groups.bridge.Groups, append(bridge.Damage, groups.bridge.Damage...)
		bridge.GroupsApart = sosReport(flowFile) == "" || sosReport(flowFile) != sosReport(groupFile)
	}
	if flowFile.cleanedBySOS() || groupFile.cleanedBySOS() {
		bridge.Garbled = true
		bridge.Damage = append(bridge.Damage,
			`"sos report --clean" rewrote the addresses in the dump, so they are not those of the databases`)
	}
	return bridge, slices.Concat(flows.notes, groups.notes), nil
}

var cleanedName = regexp.MustCompile(`sosreport-[^/]*-obfuscated`)

func (m *member) cleanedBySOS() bool {
	if m == nil {
		return false
	}
	return m.contents.Obfuscated || cleanedName.MatchString(m.name)
}

// A dump is what one member gives of a bridge.
type dump struct {
	*member
	options paste.Options
	bridge  *openflow.Bridge
	notes   []string
}

func newDump(m *member, options paste.Options) *dump {
	return &dump{member: m, options: options, bridge: openflow.NewBridge()}
}

func (d *dump) parse(r io.Reader) error {
	if d.wire {
		return wire.Decode(r, d.bridge)
	}
	d.options.LinesBefore = d.skippedLines
	d.options.Note = func(note string) { d.notes = append(d.notes, path.Base(d.name)+": "+note) }
	return paste.Parse(r, d.bridge, d.options)
}
