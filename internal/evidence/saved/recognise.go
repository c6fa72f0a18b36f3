package saved

import (
	"bytes"
	"io"

	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A survey learns what a member is, reading as much of it as that takes.
type survey func(*member, io.Reader) error

// surveyFor knows a file by the signature in its head, or returns nil.
func surveyFor(head []byte) survey {
	if flows, groups := wire.Sniff(head); flows || groups {
		return func(m *member, _ io.Reader) error {
			m.wire = true
			m.contents = paste.Contents{Flows: flows, Groups: groups, Logical: flows, TableZero: flows, Protocol: "1.5"}
			m.contents.Methods = groups
			m.contents.AnyGroup, m.contents.LogicalGroups = groups, groups
			return nil
		}
	}
	head = savedtext.DecodeHead(head)
	switch {
	case ovsdb.IsFile(head), ovsdb.HasRecord(head):
		return surveyDatabase
	case isManifest(head):
		return surveyManifest
	case localdb.SniffListing(head):
		return surveyListing
	}
	return nil
}

func surveyManifest(m *member, r io.Reader) (err error) {
	m.manifest, err = readManifest(r)
	return err
}

func surveyListing(m *member, r io.Reader) (err error) {
	m.database = tables.LocalDB
	m.local, err = localdb.ParseListing(r)
	return err
}

func surveyDatabase(m *member, r io.Reader) (err error) {
	var first bytes.Buffer
	m.database, m.cluster, err = ovsdb.Identify(io.TeeReader(r, &first))
	if err != nil || m.database != tables.LocalDB {
		return err
	}
	s, err := ovsdb.ReadFile(io.MultiReader(&first, r), m.database, tables.Local())
	if err == nil {
		m.local = localdb.New(s)
	}
	return err
}
