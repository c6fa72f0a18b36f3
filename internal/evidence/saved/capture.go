package saved

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/internal/version"
)

const (
	captureFormat  = "ovnverify-capture"
	captureVersion = 3
)

// A manifest holds what the other members' formats cannot say. Every later
// release must read every version of it; docs/evidence.md describes the keys.
type manifest struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Writer  string    `json:"writer"`
	Created time.Time `json:"created"`
	Chassis string    `json:"chassis"`
	Bridge  string    `json:"bridge"`
	evidence.Daemons

	SHA256        map[string]string    `json:"sha256"`
	dumpState                          // the integration bridge's
	Gateways      map[string]dumpState `json:"gateways,omitempty"`
	UnreadBridges map[string]string    `json:"unread_bridges,omitempty"`

	Skewed bool     `json:"skewed,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	Asides []string `json:"asides,omitempty"`
	evidence.Settling
	Log []string `json:"log,omitempty"`

	// EarlyDump is set if the databases' files begin with their rows as they were when the bridge was saved.
	EarlyDump *evidence.EarlyDump `json:"early_dump,omitempty"`

	KubernetesError    string `json:"kubernetes_error,omitempty"`
	KubernetesRequired bool   `json:"kubernetes_required,omitempty"`
}

func isManifest(head []byte) bool {
	return bytes.HasPrefix(head, []byte("{")) &&
		bytes.Contains(head[:min(len(head), 100)], []byte(`"`+captureFormat+`"`))
}

func readManifest(r io.Reader) (*manifest, error) {
	m := &manifest{}
	// A later version may give a key another type, so its number comes first.
	err := json.NewDecoder(savedtext.Decode(r)).Decode(m)
	if m.Version > captureVersion {
		return nil, errs.Newf(errs.ErrWrongSource,
			"the capture has format version %d and this ovnverify reads up to %d; use a newer one",
			m.Version, captureVersion)
	} else if err != nil {
		return nil, err
	}
	return m, nil
}

// vouchesFor reports whether members are all there, as a capture wrote them. m may be nil.
func (m *manifest) vouchesFor(members ...*member) bool {
	differs := func(one *member) bool { return one == nil || one.sum != m.SHA256[path.Base(one.name)] }
	return m != nil && !slices.ContainsFunc(members, differs)
}

// restore tells e what was known when it was captured, but vouches only for
// members that are as they were written.
func (m *manifest) restore(e *evidence.Evidence, files *chosenFiles) {
	e.Notes, e.Log = append(e.Notes, m.Notes...), append(e.Log, m.Log...)
	e.Asides = append(e.Asides, m.Asides...)
	e.Daemons, e.Settling = m.Daemons, m.Settling
	e.Skewed, e.Time = e.Skewed || m.Skewed, m.Created
	e.KubernetesError, e.KubernetesRequired = m.KubernetesError, m.KubernetesRequired
	m.restoreBridges(e, files)
}

// A capturedFile is written twice and never held: the manifest and its header
// come before it, and need its checksum and its size.
type capturedFile struct {
	name  string
	write func(io.Writer) error
	size  byteCount
	sum   string
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

func (f *capturedFile) measure() error {
	sum := sha256.New()
	if err := f.write(io.MultiWriter(sum, &f.size)); err != nil {
		return fmt.Errorf("encode %s: %w", f.name, err)
	}
	f.sum = hex.EncodeToString(sum.Sum(nil))
	return nil
}

// A Capture is a sample that is ready to be saved.
type Capture struct {
	sample *evidence.Evidence
	files  []*capturedFile
}

// NewCapture does half the work of saving e. Its Settling may change until [Capture.Write].
func NewCapture(e *evidence.Evidence) (*Capture, error) {
	c := &Capture{e, captureFiles(e)}
	var measuring errgroup.Group
	for _, f := range c.files {
		measuring.Go(f.measure)
	}
	return c, measuring.Wait()
}

// Write saves the sample as a gzipped tar archive.
func (c *Capture) Write(w io.Writer) error {
	return writeArchive(w, func(archive *tar.Writer) error { return c.addTo(archive, captureFormat) })
}

// WriteCaptures saves several nodes in one archive, each in a folder. It asks for one after the other.
func WriteCaptures(w io.Writer, nodes []string, capture func(node string) (*Capture, error)) error {
	return writeArchive(w, func(archive *tar.Writer) error {
		for i, node := range nodes {
			c, err := capture(node)
			if err != nil {
				return err
			}
			// A name may be anything, so the number keeps the folders apart.
			folder := fmt.Sprintf("%s/%d-%.100s", captureFormat, i+1, unfitForFolder.ReplaceAllString(node, "_"))
			if err := c.addTo(archive, folder); err != nil {
				return err
			}
		}
		return nil
	})
}

var unfitForFolder = regexp.MustCompile(`[^\w.-]+`)

func writeArchive(w io.Writer, fill func(*tar.Writer) error) error {
	return compress(w, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		if err := fill(archive); err != nil {
			return err
		}
		return archive.Close()
	})
}

func (c *Capture) addTo(archive *tar.Writer, folder string) error {
	m := newManifest(c.sample, c.files)
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	first := &capturedFile{name: "manifest.json", size: byteCount(len(text) + 1), write: func(w io.Writer) error {
		_, err := w.Write(append(text, '\n'))
		return err
	}}
	for _, f := range append([]*capturedFile{first}, c.files...) {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: 0o600, Size: int64(f.size), ModTime: m.Created}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if err := f.write(archive); err != nil {
			return err
		}
	}
	return nil
}

// compress gzips what write writes, which it does on another core.
func compress(w io.Writer, write func(io.Writer) error) error {
	const chunk, level = 256 << 10, 3
	from, to := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() {
		buffered := bufio.NewWriterSize(to, chunk)
		to.CloseWithError(errors.Join(write(buffered), buffered.Flush()))
	})
	defer writing.Wait()
	defer from.Close()
	out := bufio.NewWriterSize(w, chunk)             // gzip writes a few hundred bytes at a time
	compressor, _ := gzip.NewWriterLevel(out, level) // the level is valid
	if _, err := io.CopyBuffer(compressor, from, make([]byte, chunk)); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return out.Flush()
}

func captureFiles(e *evidence.Evidence) (files []*capturedFile) {
	for _, p := range part.Table {
		for name, write := range p.Files(e) {
			files = append(files, &capturedFile{name: name, write: write})
		}
	}
	slices.SortFunc(files, func(a, b *capturedFile) int { return strings.Compare(a.name, b.name) })
	return files
}

func newManifest(e *evidence.Evidence, files []*capturedFile) *manifest {
	m := &manifest{
		Format: captureFormat, Version: captureVersion, Writer: "ovnverify " + version.String(),
		Created: e.Time.UTC().Truncate(time.Second), Chassis: e.Chassis, Bridge: e.BridgeName,
		SHA256: map[string]string{}, Notes: e.AllNotes(), Settling: e.Settling, Log: e.Log, Skewed: e.Skewed,
		KubernetesError: e.KubernetesError, KubernetesRequired: e.KubernetesRequired, EarlyDump: e.EarlyDump,
		Daemons: e.Daemons, Asides: e.Asides,
	}
	for _, f := range files {
		m.SHA256[f.name] = f.sum
	}
	if e.Bridge != nil {
		m.dumpState = stateOf(e.Bridge)
	}
	m.Gateways, m.UnreadBridges = map[string]dumpState{}, e.UnreadBridges
	for name, bridge := range e.GatewayBridges() {
		m.Gateways[name] = stateOf(bridge)
	}
	return m
}
