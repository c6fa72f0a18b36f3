package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovnverify/ovnverify/internal/ctllog"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/localdb"
	"github.com/ovnverify/ovnverify/internal/oftext"
	"github.com/ovnverify/ovnverify/internal/ofwire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/internal/tables"
)

// cacheSize is how much of the archives' useful members is kept from the
// first pass. The rest is unpacked again when its node is loaded.
const cacheSize = 128 << 20

// A Bundle is an index of some evidence.
type Bundle struct {
	northbound, southbound, locals, flows, groups, logs, manifests []*member

	// unreadable are files that could not be told apart from evidence.
	unreadable []error
	cached     int
	found      int
}

// A member is one recognised file.
type member struct {
	name    string
	source  string // the file on disk that it is, or is in
	ordinal int
	data    []byte // nil unless cached
	sum     string
	size    int64

	cluster  string // of a raft log
	wire     bool
	contents oftext.Contents
	local    localdb.DB
	log      []string
	manifest *manifest
}

// Open indexes files, folders and archives.
func Open(ctx context.Context, paths []string) (*Bundle, error) {
	b := &Bundle{}
	for _, path := range paths {
		found, unreadable := b.found, len(b.unreadable)
		if err := b.addPath(ctx, path); err != nil {
			return nil, fmt.Errorf("read evidence: %w", advise(err))
		}
		if b.found == found && len(b.unreadable) > unreadable {
			return nil, fmt.Errorf("read evidence: %w", advise(b.unreadable[unreadable]))
		} else if b.found == found {
			return nil, errs.Newf(errs.ErrWrongSource,
				"read evidence: %s holds no OVN database, flow dump or group dump; docs/evidence.md says what to collect", path)
		}
	}
	return b, nil
}

// OpenBytes indexes an archive that is in memory.
func OpenBytes(name string, archive []byte) (*Bundle, error) {
	b := &Bundle{}
	w := &walker{visit: func(l leaf) error { return b.add("", l, true) }, skipped: b.skip, canceled: func() error { return nil }}
	return b, w.open(name, bytes.NewReader(archive), 0, 0)
}

func advise(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return errs.Newf(errs.ErrUnavailable, "%w; make it readable, or run as its owner", err)
	case errors.Is(err, fs.ErrNotExist):
		return errs.Newf(errs.ErrUnavailable, "%w; check the path", err)
	}
	return err
}

func (b *Bundle) skip(err error) { b.unreadable = append(b.unreadable, err) }

func (b *Bundle) addPath(ctx context.Context, root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return b.addFile(ctx, root, !info.Mode().IsRegular())
	}
	count := 0
	// The separator makes a link to a folder count as the folder.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
		if count++; count > maxMembers {
			return errs.Newf(errs.ErrLimit, "%s: it has more than %d files", root, maxMembers)
		}
		// Sockets, pipes and dangling links are no evidence.
		if info, statErr := os.Stat(path); err == nil && statErr == nil && info.Mode().IsRegular() {
			err = b.addFile(ctx, path, false)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, errs.ErrLimit) && !errors.Is(err, errs.ErrWrongSource) {
			b.skip(err)
			return nil
		}
		return err
	})
}

// addFile keeps all of a pipe's members, since it cannot be read again.
func (b *Bundle) addFile(ctx context.Context, path string, pipe bool) error {
	return walkFile(ctx, path, func(l leaf) error { return b.add(path, l, pipe) }, b.skip)
}

func (b *Bundle) add(source string, l leaf, keep bool) error {
	head, err := l.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return damaged(l.name, err)
	}
	m := &member{name: l.name, source: source, ordinal: l.ordinal}
	flows, groups := ofwire.Sniff(head)
	head = savedtext.DecodeHead(head)
	isLog, isControllerLog := ctllog.Sniff(head)
	var survey func(io.Reader) ([]*[]*member, error)
	switch {
	case ovsdb.IsFile(head):
		survey = func(r io.Reader) ([]*[]*member, error) { return b.surveyDatabase(m, r) }
	case isControllerLog:
		if m.log, err = ctllog.Read(l); err != nil {
			return damaged(l.name, err)
		}
		b.logs, b.found = append(b.logs, m), b.found+1
		return nil
	case isLog:
		return nil
	case flows || groups:
		m.wire, m.contents = true, oftext.Contents{Flows: flows, Groups: groups, Logical: flows, Methods: groups, Protocol: "1.5"}
		survey = func(io.Reader) ([]*[]*member, error) { return b.dumpLists(m), nil }
	case isManifest(head):
		survey = func(r io.Reader) (_ []*[]*member, err error) {
			m.manifest, err = readManifest(r)
			return []*[]*member{&b.manifests}, err
		}
	case localdb.SniffListing(head):
		survey = func(r io.Reader) (_ []*[]*member, err error) {
			m.local, err = localdb.ParseListing(r)
			return []*[]*member{&b.locals}, err
		}
	case oftext.Sniff(head):
		survey = func(r io.Reader) (_ []*[]*member, err error) {
			m.contents, err = oftext.Survey(r)
			return b.dumpLists(m), err
		}
	default:
		return nil
	}
	return b.scan(m, l, keep, survey)
}

// scan reads a member to its end, to learn its checksum and perhaps keep it,
// and adds it to the lists that survey names.
func (b *Bundle) scan(m *member, l leaf, keep bool, survey func(io.Reader) ([]*[]*member, error)) error {
	if l.size > maxMember {
		return damaged(l.name, tooLarge(maxMember))
	}
	kept := &cache{room: cacheSize - b.cached}
	if keep {
		kept.room = maxMember
	} else if l.name == m.source && l.ordinal == 1 || l.size > int64(kept.room) {
		kept.room = 0 // a file of its own is quick to read again
	}
	sum := sha256.New()
	counted := &limited{Reader: l, limit: maxMember}
	in := io.TeeReader(counted, io.MultiWriter(sum, kept))
	lists, err := survey(in)
	if err == nil && len(lists) > 0 {
		_, err = io.Copy(io.Discard, in)
	}
	if err != nil {
		return damaged(l.name, err)
	}
	m.sum, m.size = hex.EncodeToString(sum.Sum(nil)), counted.read
	for _, list := range lists {
		*list, m.data = append(*list, m), kept.data
	}
	b.found, b.cached = b.found+len(lists), b.cached+len(m.data)
	return nil
}

func (b *Bundle) dumpLists(m *member) (lists []*[]*member) {
	if m.contents.Flows {
		lists = append(lists, &b.flows)
	}
	if m.contents.Groups {
		lists = append(lists, &b.groups)
	}
	return lists
}

func (b *Bundle) surveyDatabase(m *member, r io.Reader) ([]*[]*member, error) {
	var first bytes.Buffer
	database, cluster, err := ovsdb.Identify(io.TeeReader(r, &first))
	m.cluster = cluster
	switch {
	case err != nil:
		return nil, err
	case database == tables.NorthboundDB:
		return []*[]*member{&b.northbound}, nil
	case database == tables.SouthboundDB:
		return []*[]*member{&b.southbound}, nil
	case database == tables.LocalDB:
		s, err := ovsdb.ReadFile(io.MultiReader(&first, r), database, tables.Local())
		if err != nil {
			return nil, err
		}
		m.local = localdb.New(s)
		return []*[]*member{&b.locals}, nil
	}
	return nil, nil
}

// A cache keeps what is written to it, or nothing if that does not fit.
type cache struct {
	data []byte
	room int
}

func (c *cache) Write(p []byte) (int, error) {
	if c.room -= len(p); c.room >= 0 {
		c.data = append(c.data, p...)
	} else {
		c.data = nil
	}
	return len(p), nil
}
