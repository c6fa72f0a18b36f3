package saved

import (
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// Evidence is one sample of one node, as it was read. Only Northbound is never nil.
type Evidence struct {
	Northbound, Southbound *ovsdb.Snapshot
	Local                  localdb.DB
	Bridge                 *openflow.Bridge
	Chassis, BridgeName    string
	Log                    []string
	Notes                  []string
	// Converging are the mismatches that were still in flight when a capture was made.
	Converging []diff.Subject
	// Unsettled are those that it had no time to sample again.
	Unsettled []diff.Subject
	// Skewed is as in diff.Input.
	Skewed bool

	intent *ovnnb.Intent
}

// Intent decodes Northbound, once.
func (e *Evidence) Intent() (_ *ovnnb.Intent, err error) {
	if e.intent == nil {
		e.intent, err = ovnnb.Parse(e.Northbound.File())
	}
	return e.intent, err
}

// Input decodes e for a comparison.
func (e *Evidence) Input() (in diff.Input, err error) {
	in = diff.Input{Chassis: e.Chassis, Interfaces: e.Local.Interfaces(e.BridgeName), Log: e.Log, Skewed: e.Skewed}
	if e.Bridge != nil {
		in.Dump = (*ovsflow.Dump)(openflow.Seal(e.Bridge))
	}
	in.Intent, err = e.Intent()
	if err == nil && e.Southbound != nil {
		in.Placement, err = ovnsb.Parse(e.Southbound.File())
	}
	return in, err
}

// AllNotes returns the notes on e and on its databases.
func (e *Evidence) AllNotes() []string {
	notes := slices.Clone(e.Notes)
	for _, s := range []*ovsdb.Snapshot{e.Northbound, e.Southbound, e.Local.Snapshot} {
		if s != nil {
			notes = append(notes, s.Notes...)
		}
	}
	return notes
}
