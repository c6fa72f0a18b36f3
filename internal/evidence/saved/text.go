package saved

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// addText indexes a file that has no signature: a dump or a log, or more
// often nothing of ours.
func (b *Bundle) addText(ctx context.Context, f archive.File, head []byte, named bool) error {
	if what := printout(head); what != "" {
		b.printouts = append(b.printouts, errs.Newf(errs.ErrWrongSource,
			"%s is the output of %s, which cannot stand in for a database; save one with %q, "+
				"and OVN_Southbound likewise",
			f.Name, what, "ovsdb-client backup unix:/var/run/ovn/ovnnb_db.sock OVN_Northbound > ovnnb_db.db"))
	}
	m := &member{name: f.Name}
	isLog, isControllerLog := ctllog.Sniff(f.Name, head)
	survey := func(m *member, r io.Reader) error { return surveyText(m, r, isLog) }
	switch {
	case paste.StartsDump(head):
		if captured := b.manifestIn[path.Dir(f.Name)]; captured != nil && captured.SHA256[path.Base(f.Name)] != "" {
			m.capturedSum, survey = captured.SHA256[path.Base(f.Name)], surveyCaptured
		}
		return b.addMember(ctx, m, f, f.Limited(), survey)
	case isControllerLog:
		return b.addLog(ctx, m, f)
	case len(head) == 0 && !named, bytes.IndexByte(head, 0) >= 0:
		return nil // empty or binary
	}

	// A dump may follow any amount of other text. A file that shows none is
	// none of ours, even if it is damaged or too large.
	b.window.Reset(savedtext.Decode(f.Limited()))
	skipped, err := paste.SkipToDump(b.window)
	if err == nil {
		if !f.OnDisk {
			m.skippedLines = skipped
		}
		err = b.addMember(ctx, m, f, b.window, survey)
	} else if !errors.Is(err, io.EOF) {
		err = archive.Damaged(f.Name, err)
	}
	notOurs := !named && !m.contents.Flows && !m.contents.Groups
	if notOurs || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// addLog indexes ovn-controller's log, which may be the start of a paste.
func (b *Bundle) addLog(ctx context.Context, m *member, f archive.File) error {
	b.found++
	survey := func(m *member, r io.Reader) error {
		_ = surveyText(m, r, true) // the lines before any damage are as good as ever
		return nil
	}
	if f.Size > archive.MaxFile {
		m.log, _ = ctllog.Read(f)
		b.file(m)
		return nil
	}
	return b.addMember(ctx, m, f, untilError{f.Limited()}, survey)
}

// untilError ends where its reader fails.
type untilError struct{ io.Reader }

func (u untilError) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}

func surveyText(m *member, r io.Reader, isLog bool) error {
	var log ctllog.Picker
	var dump paste.Survey
	err := savedtext.EachText(r, func(line string) {
		dump.Add(line)
		log.Add(line)
	})
	m.contents, m.log = dump.Contents(), log.Lines()
	// A log quotes flows too, but a paste that begins with one announces its dump, or has all of it.
	c := m.contents
	if hasAll := c.Logical && c.TableZero; isLog && !c.Announced && !hasAll {
		m.contents = paste.Contents{Excerpt: c.Excerpt || c.Logical || c.Groups}
	}
	return err
}

// surveyCaptured reads only until a dump has shown what it is. One that a capture wrote goes on as it begins.
func surveyCaptured(m *member, r io.Reader) error {
	var dump paste.Survey
	enough := errors.New("enough")
	err := savedtext.EachLine(r, func(line savedtext.Line) error {
		dump.Add(line.Text)
		m.contents = dump.Contents()
		isBridge := m.contents.Logical && m.contents.TableZero
		if isBridge || m.contents.LogicalGroups {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// ReadLog returns the lines that matter from ovn-controller's log, which may be compressed.
func ReadLog(ctx context.Context, path string) (lines []string, err error) {
	var skipped error
	walker := archive.Walker{
		Visit: func(f archive.File) error {
			picked, err := ctllog.Read(f)
			lines = append(lines, picked...)
			return err
		},
		Skip: func(_ string, err error) { skipped = err },
	}
	if err := errors.Join(walker.Path(ctx, path), skipped); err != nil {
		return nil, fmt.Errorf("read ovn-controller's log: %w", advise(err))
	}
	return lines, nil
}

// printouts are what people take for the database. Each hint spares most files the pattern.
var printouts = []struct {
	command, hint string
	pattern       *regexp.Regexp
}{
	{`"ovn-nbctl lb-list"`, "PROTO", regexp.MustCompile(`UUID\s+LB\s+PROTO\s+VIP\s+IPs`)},
	{`"ovsdb-client dump"`, " table", regexp.MustCompile(
		`\b(ACL|Address_Set|Load_Balancer|[NS]B_Global|Logical_\w+) table\b[^\n]*\n[^\n]*_uuid`)},
	{`"ovn-nbctl list Load_Balancer"`, "vips", regexp.MustCompile(
		`\bvips +: \{|\b_uuid\b[^\n]*\bprotocol\b[^\n]*\bvips\b`)},
}

// printout returns the command that printed head, if it shows a database's rows.
func printout(head []byte) string {
	for _, p := range printouts {
		if bytes.Contains(head, []byte(p.hint)) && p.pattern.Match(head) {
			return p.command
		}
	}
	return ""
}
