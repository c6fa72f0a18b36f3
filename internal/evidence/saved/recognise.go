package saved

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/ctllog"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow/text"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A survey learns what a member is, reading as much of it as that takes.
type survey func(*member, io.Reader) error

// surveyFor knows a file by its head. Neither result is set for one that is no evidence.
func surveyFor(name string, head []byte) (_ survey, isControllerLog bool) {
	if flows, groups := wire.Sniff(head); flows || groups {
		return func(m *member, _ io.Reader) error {
			m.wire = true
			m.contents = text.Contents{Flows: flows, Groups: groups, Logical: flows, TableZero: flows, Methods: groups, Protocol: "1.5"}
			return nil
		}, false
	}
	switch head = savedtext.DecodeHead(head); {
	case ovsdb.IsFile(head):
		return surveyDatabase, false
	case isManifest(head):
		return surveyManifest, false
	case localdb.SniffListing(head):
		return surveyListing, false
	case ovsdb.HasRecord(head):
		return func(*member, io.Reader) error {
			return errs.Newf(errs.ErrMalformed, "the database's beginning is cut off, or other text comes before it; copy it again")
		}, false
	}
	isLog, isControllerLog := ctllog.Sniff(name, head)
	// A paste may begin with lines of a log.
	if dump := text.Sniff(head); (dump.Flows || dump.Groups) && (!isLog || dump.Announced) {
		return surveyText, false
	}
	return nil, isControllerLog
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

func surveyText(m *member, r io.Reader) error {
	var log ctllog.Picker
	err := savedtext.EachText(r, func(line string) {
		m.contents.Add(line)
		log.Add(line)
	})
	m.log = log.Lines()
	return err
}

func surveyLog(m *member, r io.Reader) error {
	var log ctllog.Picker
	err := savedtext.EachText(r, log.Add)
	m.log = log.Lines()
	return err
}

func surveyDatabase(m *member, r io.Reader) (err error) {
	var first bytes.Buffer
	if m.database, m.cluster, err = ovsdb.Identify(io.TeeReader(r, &first)); err != nil || m.database != tables.LocalDB {
		return err
	}
	s, err := ovsdb.ReadFile(io.MultiReader(&first, r), m.database, tables.Local())
	if err == nil {
		m.local = localdb.New(s)
	}
	return err
}

// ReadLog returns the lines that matter from ovn-controller's log, which may be compressed.
func ReadLog(ctx context.Context, path string) (lines []string, err error) {
	var skipped error
	err = walkFile(ctx, path, func(l leaf) error {
		var m member
		err := surveyLog(&m, l)
		lines = append(lines, m.log...)
		return err
	}, func(_ string, err error) { skipped = err })
	if err = errors.Join(err, skipped); err != nil {
		return nil, fmt.Errorf("read ovn-controller's log: %w", advise(err))
	}
	return lines, nil
}
