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
	"path"
	"path/filepath"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A Bundle is an index of some evidence.
type Bundle struct {
	northbound, southbound, locals, flows, groups, logs, manifests []*member
	// excerpts are other texts, such as logs, that quote a few flows or groups.
	excerpts []*member
	// manifestIn gives the manifest in a capture's folder.
	manifestIn map[string]*manifest
	// The databases again, to be searched by path. Nodes fills them.
	northboundPaths, southboundPaths pathIndex

	// podLogs are the logs that a must-gather files under a pod, by its name.
	podLogs map[string][]*member
	// kubernetes are the files of Kubernetes objects. Nodes sorts them into objectFiles.
	kubernetes  []*member
	objectFiles *objectFiles

	// unreadable are the files that may be evidence, or hold some.
	unreadable []Unreadable
	// printouts say which files show a database in a form that cannot be used.
	printouts []error

	// spool keeps the members of archives and pipes, so that each source is
	// unpacked once however many nodes it holds.
	spool archive.Spool
	found int
}

// An Unreadable is a file that was passed over. Err names it too.
type Unreadable struct {
	Name string
	Err  error
}

// A member is one recognised file.
type member struct {
	name    string
	spooled *io.SectionReader // nil if name is a plain file
	// skippedLines came before what was spooled, and held nothing of ours.
	skippedLines int
	sum          string
	size         int64
	written      archive.Stamp

	database string
	cluster  string // of a raft log
	wire     bool
	contents paste.Contents
	local    localdb.DB
	log      []string
	manifest *manifest
}

// read hands m's content to use, and names m in any error.
func (m *member) read(ctx context.Context, use func(io.Reader) error) error {
	var content io.Reader
	if m.spooled != nil {
		content = io.NewSectionReader(m.spooled, 0, m.spooled.Size())
	} else {
		f, err := os.Open(m.name)
		if err != nil {
			return err
		}
		defer f.Close()
		content = f
	}
	err := use(archive.Cancelable(ctx, content))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return archive.Damaged(m.name, err)
}

// Open indexes files, folders and archives.
func Open(ctx context.Context, paths []string) (*Bundle, error) {
	b := &Bundle{}
	for _, path := range paths {
		if err := b.addPath(ctx, path); err != nil {
			return nil, fmt.Errorf("read evidence: %w", advise(err))
		}
	}
	return b, nil
}

// OpenBytes indexes an archive that is in memory.
func OpenBytes(name string, data []byte) (*Bundle, error) {
	b, ctx := &Bundle{}, context.Background()
	return b, b.walker(ctx, name).Stream(ctx, name, bytes.NewReader(data))
}

func (b *Bundle) walker(ctx context.Context, root string) archive.Walker {
	return archive.Walker{Visit: func(f archive.File) error { return b.add(ctx, f, f.Name == root) }, Skip: b.skip}
}

func (b *Bundle) addPath(ctx context.Context, root string) error {
	found, unreadable, printouts, excerpts := b.found, len(b.unreadable), len(b.printouts), len(b.excerpts)
	err := b.walker(ctx, root).Path(ctx, root)
	switch {
	case err != nil || b.found > found:
		return err
	case len(b.unreadable) > unreadable:
		return b.unreadable[unreadable].Err
	case len(b.printouts) > printouts:
		return b.printouts[printouts]
	case len(b.excerpts) > excerpts:
		return errs.Newf(errs.ErrWrongSource, "%s only quotes some flows or groups; \"ovnverify capture\" on the node saves them all", b.excerpts[excerpts].name)
	}
	return errs.Newf(errs.ErrWrongSource, "%s holds no OVN database, flow dump or group dump; \"ovnverify capture\" on the node saves them all", root)
}

func advise(err error) error {
	switch {
	case errors.Is(err, errs.ErrUnavailable): // it has its advice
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

// add indexes f if it is evidence. named is set if the user gave its very path.
func (b *Bundle) add(ctx context.Context, f archive.File, named bool) error {
	head, err := f.Peek(archive.HeadSize)
	survey := surveyFor(head)
	if survey == nil {
		head = savedtext.DecodeHead(head)
		if isKubernetes(head) {
			return b.addKubernetes(f)
		}
		return b.addText(ctx, f, head, named)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return archive.Damaged(f.Name, err)
	}
	return b.addMember(ctx, &member{name: f.Name}, f, f.Limited(), survey)
}

// addMember reads content to its end, to learn what it is and its checksum.
func (b *Bundle) addMember(ctx context.Context, m *member, f archive.File, content io.Reader, survey survey) (err error) {
	sum := sha256.New()
	m.written = f.Written
	if !f.OnDisk {
		// Spooling comes first, so that a file past the limit is refused unparsed.
		m.spooled, err = b.spool.Add(content)
		if err != nil {
			return archive.Damaged(m.name, err)
		}
		content = archive.Cancelable(ctx, io.NewSectionReader(m.spooled, 0, m.spooled.Size()))
	}
	content = io.TeeReader(content, sum)
	err = survey(m, content)
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	m.sum, m.size = hex.EncodeToString(sum.Sum(nil)), f.Size
	if m.spooled != nil {
		m.size = m.spooled.Size()
	}
	if err == nil {
		b.file(m)
	}
	if m.spooled != nil && (err != nil || !m.readAgain()) {
		b.spool.Drop(m.spooled)
	}
	return archive.Damaged(m.name, err)
}

// readAgain reports whether loading a node needs more of m than its survey kept.
func (m *member) readAgain() bool {
	return m.database == tables.NorthboundDB || m.database == tables.SouthboundDB || m.local.Snapshot != nil ||
		m.contents.Flows || m.contents.Groups
}

// file puts m in the lists that it belongs in.
func (b *Bundle) file(m *member) {
	put := func(list *[]*member, belongs bool) {
		if belongs {
			*list = append(*list, m)
			b.found++
		}
	}
	put(&b.northbound, m.database == tables.NorthboundDB)
	put(&b.southbound, m.database == tables.SouthboundDB)
	put(&b.locals, m.database == tables.LocalDB)
	put(&b.flows, m.contents.Flows)
	put(&b.groups, m.contents.Groups)
	put(&b.logs, len(m.log) > 0 && !b.fileUnderPod(m))
	put(&b.manifests, m.manifest != nil)
	if m.contents.Excerpt {
		b.excerpts = append(b.excerpts, m)
	}
	if m.manifest != nil {
		if b.manifestIn == nil {
			b.manifestIn = map[string]*manifest{}
		}
		b.manifestIn[path.Dir(m.name)] = m.manifest
	}
}
