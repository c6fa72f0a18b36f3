package part

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A Node is what a reader can ask of a live node. It hides whether that goes
// over the node's sockets or through the tools on it.
type Node interface {
	// Select returns no rows, and no error, for a database that is absent and can be done without.
	Select(ctx context.Context, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error)
	// SelectOwn is Select for rows that no other node would ask for, of a database that has answered.
	SelectOwn(ctx context.Context, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error)
	// IntegrationBridge returns that bridge's name.
	IntegrationBridge(local localdb.DB) (string, error)
	// ReadBridge fills a bridge; see [exec.Node.ReadBridge].
	ReadBridge(ctx context.Context, name string, into *openflow.Bridge, mostBackends func() (int, error)) error
	// AskDaemons waits only briefly, and leaves empty what it cannot tell.
	AskDaemons(ctx context.Context, local localdb.DB) evidence.Daemons
	// Tools runs programs on the node.
	Tools() *exec.Node
	// OnNode reports whether the node is read by its sockets, so that this process may share its kernel.
	OnNode() bool
	Switch
}

// A Switch is a live node's ovs-vswitchd.
type Switch interface {
	// AskSwitch sends it a command as ovs-appctl does, and hands the answer to consume as it arrives.
	AskSwitch(ctx context.Context, consume func(io.Reader) error, command ...string) error
}

// Files are what a reader can ask of a saved node. Each method gives nothing,
// and no error, if the node has no such file.
type Files interface {
	// Read hands a part's file to use.
	Read(ctx context.Context, name Name, use func(io.Reader) error) error
	// ReadEach does so with each file, and its name, of a part that has Many.
	ReadEach(ctx context.Context, name Name, use func(file string, r io.Reader) error) error
	// Select answers queries from a database's file.
	Select(ctx context.Context, name Name, queries []ovsdb.Query) (*ovsdb.Snapshot, error)
	// Bridge finds and reads the dumps of a bridge's flows and groups.
	Bridge(ctx context.Context, name string) (_ *openflow.Bridge, notes []string, _ error)
}

// A Sample is evidence that is being read. The readers run at once, so each
// writes only its own fields, and awaits the parts whose fields it uses.
type Sample struct {
	*evidence.Evidence
	Request evidence.Request

	readers map[Name]*reader
}

// Read fills the sample from a live node.
func (s *Sample) Read(ctx context.Context, node Node) error {
	return s.fill(ctx, func(ctx context.Context, p Part) error {
		if p.Read == nil {
			return nil
		}
		return p.Read(ctx, s, node)
	})
}

// Load fills the sample from saved files. A part that they lack does not count as
// collected, so the checks that need it are skipped.
func (s *Sample) Load(ctx context.Context, files Files) error {
	err := s.fill(ctx, func(ctx context.Context, p Part) error {
		if p.Load == nil {
			return nil
		}
		return p.Load(ctx, s, files)
	})
	for _, p := range Table {
		// Databases share their needs, and Coverage goes by their rows.
		if p.Database == "" && p.Load != nil && len(p.Files(s.Evidence)) == 0 {
			s.Collected &^= p.Needs
		}
	}
	return err
}

func (s *Sample) fill(ctx context.Context, read func(context.Context, Part) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	var team exec.Team // through the tools on a node, the readers' commands share calls
	var runs []func() error
	s.readers = map[Name]*reader{}
	for _, p := range Table {
		if !p.Wanted(s.Request) {
			continue
		}
		task, ctx := team.Add(ctx)
		r := &reader{Task: task}
		s.readers[p.Name] = r
		runs = append(runs, func() error {
			defer task.Done()
			r.err = read(ctx, p)
			return r.err
		})
	}
	for _, run := range runs {
		workers.Go(run)
	}
	return workers.Wait()
}

// A reader has its err once it is done.
type reader struct {
	*exec.Task
	err error
}

// Await returns once a part is read, or at once if it was not asked for.
func (s *Sample) Await(name Name) error {
	r := s.readers[name]
	if r == nil {
		return nil
	}
	r.Await()
	return r.err
}
