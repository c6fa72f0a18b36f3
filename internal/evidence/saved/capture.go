package saved

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/openflow"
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

	Skewed  bool             `json:"skewed,omitempty"`
	Notes   []string         `json:"notes,omitempty"`
	Asides  []string         `json:"asides,omitempty"`
	Moments evidence.Moments `json:"moments,omitzero"`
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
	e.Moments = m.Moments
	e.Daemons, e.Settling = m.Daemons, m.Settling
	e.Skewed, e.Time = e.Skewed || m.Skewed, m.Created
	e.KubernetesError, e.KubernetesRequired = m.KubernetesError, m.KubernetesRequired
	m.restoreBridges(e, files)
}

// A capturedFile is compressed on a goroutine of its own. It has its piece once wait has returned.
type capturedFile struct {
	name string
	*piece
	wait func() error
}

func startPacking(ctx context.Context, name string, write part.Writer) *capturedFile {
	f := &capturedFile{name: name}
	var packing errgroup.Group
	packing.Go(func() (err error) {
		if f.piece, err = pack(ctx, write); err != nil {
			return fmt.Errorf("encode %s: %w", name, err)
		}
		return nil
	})
	f.wait = packing.Wait
	return f
}

// A HeadStart compresses a bridge while the databases are still being read, when processors are idle.
// Its zero value has none. Its methods must not be called at once.
type HeadStart struct {
	begun  bool
	bridge *openflow.Bridge
	files  map[string]*capturedFile
}

// Add takes each sample's integration bridge. Only the first is compressed: a node that needs
// a second sample is likely to need more.
func (h *HeadStart) Add(ctx context.Context, bridge *openflow.Bridge) {
	if h.begun {
		*h = HeadStart{begun: true}
		return
	}
	*h = HeadStart{begun: true, bridge: bridge, files: map[string]*capturedFile{}}
	for _, p := range part.Table {
		if p.Name == part.Flows || p.Name == part.Groups {
			h.files[p.File] = startPacking(ctx, p.File, p.Write(&evidence.Evidence{Bridge: bridge}))
		}
	}
}

// A Capture is a sample that is ready to be saved.
type Capture struct {
	sample *evidence.Evidence
	files  []*capturedFile
}

// NewCapture does nearly all the work of saving e. Its Settling may change until [Capture.Write].
func NewCapture(ctx context.Context, e *evidence.Evidence, early HeadStart) (_ *Capture, err error) {
	c := &Capture{sample: e}
	for _, p := range part.Table {
		for name, write := range p.Files(e) {
			f := early.files[name]
			if f == nil || early.bridge != e.Bridge {
				f = startPacking(ctx, name, write)
			}
			c.files = append(c.files, f)
		}
	}
	slices.SortFunc(c.files, func(a, b *capturedFile) int { return strings.Compare(a.name, b.name) })
	for _, f := range c.files {
		err = cmp.Or(err, f.wait())
	}
	return c, err
}

// Write saves the sample as a gzipped tar archive.
func (c *Capture) Write(w io.Writer) error {
	return writeArchive(w, func(archive *archiveWriter) error { return c.addTo(archive, captureFormat) })
}

// WriteCaptures saves several nodes in one archive, each in a folder. It asks for one after the other.
func WriteCaptures(w io.Writer, nodes []string, capture func(node string) (*Capture, error)) error {
	return writeArchive(w, func(archive *archiveWriter) error {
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

func (c *Capture) addTo(archive *archiveWriter, folder string) error {
	m := newManifest(c.sample, c.files)
	first := startPacking(context.Background(), "manifest.json", func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(m)
	})
	if err := first.wait(); err != nil {
		return err
	}
	for _, f := range append([]*capturedFile{first}, c.files...) {
		if err := archive.add(folder+"/"+f.name, m.Created, f.piece); err != nil {
			return err
		}
	}
	return nil
}

func newManifest(e *evidence.Evidence, files []*capturedFile) *manifest {
	m := &manifest{
		Format: captureFormat, Version: captureVersion, Writer: "ovnverify " + version.String(),
		Created: e.Time.UTC().Truncate(time.Second), Chassis: e.Chassis, Bridge: e.BridgeName,
		SHA256: map[string]string{}, Notes: e.AllNotes(), Settling: e.Settling, Log: e.Log, Skewed: e.Skewed,
		KubernetesError: e.KubernetesError, KubernetesRequired: e.KubernetesRequired, EarlyDump: e.EarlyDump,
		Daemons: e.Daemons, Asides: e.Asides, Moments: e.Moments,
	}
	for _, f := range files {
		m.SHA256[f.name] = f.sha256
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
