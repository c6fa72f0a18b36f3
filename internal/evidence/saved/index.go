package saved

import (
	"bufio"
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
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// These files are indexed beside those of the parts.
const (
	logs      part.Name = "logs of ovn-controller"
	manifests part.Name = "manifests"
	// excerpts are other texts, such as logs, that quote a few flows or groups.
	excerpts part.Name = "excerpts"
)

// A Bundle is an index of some evidence.
type Bundle struct {
	// files are by the part that they hold. One may hold several.
	files map[part.Name][]*member
	// manifestIn gives the manifest in a capture's folder.
	manifestIn map[string]*manifest
	// The databases again, to be searched by path. Nodes fills them.
	northboundPaths, southboundPaths pathIndex

	// podLogs are the logs that a must-gather files under a pod, by its name.
	podLogs map[string][]*member
	// objectFiles are the files of Kubernetes objects, as Nodes sorts them.
	objectFiles *objectFiles

	// unreadable are the files that may be evidence, or hold some.
	unreadable []Unreadable
	// printouts say which files show a database in a form that cannot be used.
	printouts []error

	// spool keeps the members of archives and pipes, so that each source is
	// unpacked once however many nodes it holds.
	spool archive.Spool
	found int
	// window is where each text is searched for a dump. An archive may have a million.
	window *bufio.Reader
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
	failure error             // why it could not be spooled
	// skippedLines came before what was spooled, and held nothing of ours.
	skippedLines int
	sum          string
	// capturedSum is the manifest's, if the survey relied on that and read only the start.
	capturedSum string
	size        int64
	written     archive.Stamp

	parts    []part.Name
	database string
	cluster  string // of a raft log
	wire     bool
	contents paste.Contents
	local    localdb.DB
	log      []string
	manifest *manifest
}

// read hands m's content to use, and names m in any error. It does nothing if m is nil.
func (m *member) read(ctx context.Context, use func(io.Reader) error) error {
	if m == nil {
		return nil
	}
	if m.failure != nil {
		return archive.Damaged(m.name, m.failure)
	}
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

func newBundle() *Bundle {
	return &Bundle{
		files: map[part.Name][]*member{}, manifestIn: map[string]*manifest{}, podLogs: map[string][]*member{},
		window: bufio.NewReaderSize(nil, archive.HeadSize),
	}
}

// Open indexes files, folders and archives.
func Open(ctx context.Context, paths []string) (*Bundle, error) {
	b := newBundle()
	for _, path := range paths {
		if err := b.addPath(ctx, path); err != nil {
			return nil, fmt.Errorf("read evidence: %w", advise(err))
		}
	}
	return b, nil
}

// OpenBytes indexes an archive that is in memory.
func OpenBytes(name string, data []byte) (*Bundle, error) {
	b, ctx := newBundle(), context.Background()
	return b, b.walker(ctx, name).Stream(ctx, name, bytes.NewReader(data))
}

func (b *Bundle) walker(ctx context.Context, root string) archive.Walker {
	return archive.Walker{Visit: func(f archive.File) error { return b.add(ctx, f, f.Name == root) }, Skip: b.skip}
}

func (b *Bundle) addPath(ctx context.Context, root string) error {
	const hint = `"ovnverify capture" on the node saves them all`
	found, quoting := b.found, len(b.files[excerpts])
	unreadable, printouts := len(b.unreadable), len(b.printouts)
	err := b.walker(ctx, root).Path(ctx, root)
	switch {
	case err != nil || b.found > found:
		return err
	case len(b.unreadable) > unreadable:
		return b.unreadable[unreadable].Err
	case len(b.printouts) > printouts:
		return b.printouts[printouts]
	case len(b.files[excerpts]) > quoting:
		name := b.files[excerpts][quoting].name
		return errs.Newf(errs.ErrWrongSource, "%s only quotes some flows or groups; %s", name, hint)
	}
	return errs.Newf(errs.ErrWrongSource, "%s holds no OVN database, flow dump or group dump; %s", root, hint)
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
	if err := cutBySOS(f.Name); err != nil {
		b.skip(f.Name, err)
		return nil
	}
	head, err := f.Peek(archive.HeadSize)
	survey := surveyFor(head)
	m := &member{name: f.Name}
	if survey == nil {
		head = savedtext.DecodeHead(head)
		m.parts = part.In(part.Signs{Name: f.Name, Head: head})
		switch {
		case m.parts == nil:
			return b.addText(ctx, f, head, named)
		case m.parts[0] == part.Kubernetes:
			b.addKubernetes(f)
			return nil
		}
		survey = func(*member, io.Reader) error { return nil }
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return archive.Damaged(f.Name, err)
	}
	return b.addMember(ctx, m, f, f.Limited(), survey)
}

// addMember reads content to its end, to learn what it is and its checksum.
func (b *Bundle) addMember(
	ctx context.Context, m *member, f archive.File, content io.Reader, survey survey,
) (err error) {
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
	if err == nil && m.capturedSum != "" && m.capturedSum != m.sum {
		if err := m.read(ctx, func(r io.Reader) error { return surveyText(m, r, false) }); err != nil {
			return err
		}
	}
	if err == nil {
		b.file(m)
	}
	if readAgain := err == nil && m.parts != nil; m.spooled != nil && !readAgain {
		b.spool.Drop(m.spooled)
	}
	return archive.Damaged(m.name, err)
}

// file puts m under all that it holds.
func (b *Bundle) file(m *member) {
	m.parts = append(m.parts, part.In(part.Signs{Database: m.database, Dump: m.contents})...)
	for _, name := range m.parts {
		b.put(name, m)
	}
	if len(m.log) > 0 && !b.fileUnderPod(m) {
		b.put(logs, m)
	}
	if m.manifest != nil {
		b.put(manifests, m)
		b.manifestIn[path.Dir(m.name)] = m.manifest
	}
	if m.contents.Excerpt {
		b.files[excerpts] = append(b.files[excerpts], m) // it does not count as found
	}
}

func (b *Bundle) put(name part.Name, m *member) {
	b.files[name] = append(b.files[name], m)
	b.found++
}
