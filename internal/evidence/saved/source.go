package saved

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A Source is a Node as an [evidence.Source]. An empty Bridge means the node's own.
type Source struct {
	Node   *Node
	Bridge string
}

// Read is [Node.Load].
func (s Source) Read(ctx context.Context, request evidence.Request) (*evidence.Evidence, error) {
	return s.Node.Load(ctx, s.Bridge, request)
}

// WithLogicalFlows gives them all, since the file is read to its end anyway.
func (s Source) WithLogicalFlows(
	ctx context.Context, e *evidence.Evidence, _ evidence.FlowRequest,
) (*evidence.Evidence, error) {
	chosen, err := s.Node.chooseDatabases()
	if err != nil {
		return nil, err
	}
	return e.WithAllLogicalFlows(func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		return chosen[part.Southbound].rows(ctx, queries, ovsdb.ReadFile)
	})
}

// WithOwners reads the northbound file again, unless they were loaded with an audit's rows.
func (s Source) WithOwners(ctx context.Context, e *evidence.Evidence) (*evidence.Evidence, error) {
	chosen, err := s.Node.chooseDatabases()
	if err != nil || e.OwnerRows != nil || e.Northbound == nil {
		return e, err
	}
	fuller := *e
	fuller.OwnerRows, err = chosen[part.Northbound].rows(ctx, tables.AuditNorthbound(false), ovsdb.ReadFile)
	return &fuller, err
}

// WithPolicy reads the databases' files again.
func (s Source) WithPolicy(ctx context.Context, e *evidence.Evidence) (*evidence.Evidence, error) {
	chosen, err := s.Node.chooseDatabases()
	if err != nil {
		return nil, err
	}
	from := func(name part.Name) tables.Selector {
		return func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
			return chosen[name].rows(ctx, queries, ovsdb.ReadFile)
		}
	}
	return e.WithPolicy(from(part.Northbound), from(part.Southbound))
}

// AskController leaves what was saved.
func (Source) AskController(context.Context, *evidence.Evidence) {}

// AddLog leaves what was saved.
func (Source) AddLog(context.Context, *evidence.Evidence) {}
