package saved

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
	"regexp"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow/text"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// cacheSize is how much of the archives' useful members is kept from the
// first pass. The rest is unpacked again when its node is loaded.
const cacheSize = 128 << 20

// A Bundle is an index of some evidence.
type Bundle struct {
	northbound, southbound, locals, flows, groups, logs, manifests []*member

	// unreadable are the files that may be evidence, or hold some.
	unreadable []Unreadable

	cached int
	found  int
}

// An Unreadable is a file that was passed over. Err names it too.
type Unreadable struct {
	Name string
	Err  error
}

// A member is one recognised file.
type member struct {
	name    string
	source  string // the file on disk that it is, or is in
	ordinal int
	data    []byte // nil unless cached
	sum     string
	size    int64

	database string
	cluster  string // of a raft log
	wire     bool
	contents text.Contents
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
			return nil, fmt.Errorf("read evidence: %w", b.unreadable[unreadable].Err)
		} else if b.found == found {
			return nil, errs.Newf(errs.ErrWrongSource,
				"read evidence: %s holds no OVN database, flow dump or group dump; \"ovnverify capture\" on the node saves them all", path)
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

var logName = regexp.MustCompile(`\.(log|journal)([.~-]|$)`)

func (b *Bundle) skip(name string, err error) {
	if !logName.MatchString(filepath.Base(name)) {
		b.unreadable = append(b.unreadable, Unreadable{name, advise(err)})
	}
}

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
			b.skip(path, err)
			return nil
		}
		return err
	})
}

// addFile keeps all of a pipe's members, since it cannot be read again.
func (b *Bundle) addFile(ctx context.Context, path string, pipe bool) error {
	return walkFile(ctx, path, func(l leaf) error { return b.add(path, l, pipe) }, b.skip)
}

// add reads a member that is evidence to its end, to learn its checksum and
// perhaps keep it.
func (b *Bundle) add(source string, l leaf, keep bool) error {
	head, err := l.Peek(headSize)
	m := &member{name: l.name, source: source, ordinal: l.ordinal}
	survey, isLog := surveyFor(l.name, head)
	switch {
	case isLog:
		_ = surveyLog(m, l) // the lines before any damage are as good as ever
		b.file(m)
		b.found++
		return nil
	case survey == nil:
		return nil // even if it is damaged: its head shows that it is none of ours
	case err != nil && !errors.Is(err, io.EOF):
		return damaged(l.name, err)
	case l.size > maxMember:
		return damaged(l.name, tooLarge(maxMember))
	}
	kept := &cache{room: cacheSize - b.cached}
	if keep {
		kept.room = maxMember
	} else if l.name == source && l.ordinal == 1 || l.size > int64(kept.room) {
		kept.room = 0 // a file of its own is quick to read again
	}
	sum := sha256.New()
	counted := &limited{Reader: l, limit: maxMember}
	in := io.TeeReader(counted, io.MultiWriter(sum, kept))
	if err = survey(m, in); err == nil {
		_, err = io.Copy(io.Discard, in)
	}
	if err != nil {
		return damaged(l.name, err)
	}
	m.sum, m.size = hex.EncodeToString(sum.Sum(nil)), counted.read
	if b.file(m) {
		m.data, b.cached, b.found = kept.data, b.cached+len(kept.data), b.found+1
	}
	return nil
}

// file puts m in the lists that it belongs in, and reports whether there are any.
func (b *Bundle) file(m *member) (filed bool) {
	put := func(list *[]*member, belongs bool) {
		if belongs {
			*list, filed = append(*list, m), true
		}
	}
	put(&b.northbound, m.database == tables.NorthboundDB)
	put(&b.southbound, m.database == tables.SouthboundDB)
	put(&b.locals, m.database == tables.LocalDB)
	put(&b.flows, m.contents.Flows)
	put(&b.groups, m.contents.Groups)
	put(&b.logs, len(m.log) > 0)
	put(&b.manifests, m.manifest != nil)
	return filed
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
