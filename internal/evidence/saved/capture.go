package saved

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/internal/version"
)

const (
	captureFormat  = "ovnverify-capture"
	captureVersion = 2
)

// A manifest holds what the other members' formats cannot say. Every later
// release must read every version of it; docs/evidence.md describes the keys.
type manifest struct {
	Format     string    `json:"format"`
	Version    int       `json:"version"`
	Writer     string    `json:"writer"`
	Created    time.Time `json:"created"`
	Chassis    string    `json:"chassis"`
	Bridge     string    `json:"bridge"`
	Controller string    `json:"controller_release,omitempty"`

	SHA256    map[string]string `json:"sha256"`
	Whole     bool              `json:"whole"`
	Headed    bool              `json:"headed,omitempty"`
	Garbled   bool              `json:"garbled,omitempty"`
	Damage    []string          `json:"damage,omitempty"`
	CutGroups []uint32          `json:"cut_groups,omitempty"`
	Skewed    bool              `json:"skewed,omitempty"`
	Notes     []string          `json:"notes,omitempty"`
	evidence.Settling
	Log []string `json:"log,omitempty"`

	KubernetesError    string `json:"kubernetes_error,omitempty"`
	KubernetesRequired bool   `json:"kubernetes_required,omitempty"`
}

func isManifest(head []byte) bool {
	return bytes.HasPrefix(head, []byte("{")) && bytes.Contains(head[:min(len(head), 100)], []byte(`"`+captureFormat+`"`))
}

func readManifest(r io.Reader) (*manifest, error) {
	m := &manifest{}
	// A later version may give a key another type, so its number comes first.
	err := json.NewDecoder(savedtext.Decode(r)).Decode(m)
	if m.Version > captureVersion {
		return nil, errs.Newf(errs.ErrWrongSource, "the capture has format version %d and this ovnverify reads up to %d; use a newer one",
			m.Version, captureVersion)
	} else if err != nil {
		return nil, err
	}
	return m, nil
}

// restore tells e what was known when it was captured, but vouches only for
// members that are as they were written.
func (m *manifest) restore(e *evidence.Evidence, s selection) {
	e.Notes, e.Settling, e.Log = append(e.Notes, m.Notes...), m.Settling, append(e.Log, m.Log...)
	e.Skewed, e.Time = e.Skewed || m.Skewed, m.Created
	e.ControllerRelease, e.KubernetesError, e.KubernetesRequired = m.Controller, m.KubernetesError, m.KubernetesRequired
	if e.Bridge == nil {
		return
	}
	e.BridgeName = m.Bridge
	for _, dump := range []*member{s.flows, s.groups} {
		if dump != nil && path.Dir(dump.name) == s.folder() && m.SHA256[path.Base(dump.name)] != dump.sum {
			e.Notes = append(e.Notes, path.Base(dump.name)+" was changed after it was captured")
		}
	}
	if s.flows.sum == m.SHA256["flows.txt"] {
		e.Bridge.Whole, e.Bridge.Headed, e.Bridge.Garbled = m.Whole, m.Headed, m.Garbled
		e.Bridge.Damage = append(e.Bridge.Damage, m.Damage...)
	}
	for _, id := range m.CutGroups {
		if g := e.Bridge.Groups[id]; g != nil {
			g.MaybeCut = true
		}
	}
}

type capturedFile struct {
	name string
	data []byte
}

// WriteCapture saves e as a gzipped tar archive.
func WriteCapture(w io.Writer, e *evidence.Evidence) error {
	files, err := captureFiles(e)
	if err != nil {
		return err
	}
	m := newManifest(e, files)
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	compressor := gzip.NewWriter(w)
	archive := tar.NewWriter(compressor)
	for _, f := range append([]capturedFile{{"manifest.json", append(text, '\n')}}, files...) {
		header := &tar.Header{Name: captureFormat + "/" + f.name, Mode: 0o600, Size: int64(len(f.data)), ModTime: m.Created}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressor.Close()
}

func captureFiles(e *evidence.Evidence) (files []capturedFile, err error) {
	add := func(name string, write func(io.Writer) error) {
		var data bytes.Buffer
		if failure := write(&data); failure != nil {
			err = fmt.Errorf("encode %s: %w", name, failure)
		}
		files = append(files, capturedFile{name, data.Bytes()})
	}
	for name, s := range map[string]*ovsdb.Snapshot{
		"ovnnb_db.db": e.Northbound.With(e.OwnerRows), "ovnsb_db.db": e.Southbound.With(e.DatapathRows), "conf.db": e.Local.Snapshot,
	} {
		if s != nil {
			add(name, s.WriteFile)
		}
	}
	if e.Kubernetes != nil {
		add("kubernetes.json", e.Kubernetes.WriteJSON)
	}
	if e.Bridge != nil {
		add("flows.txt", e.Bridge.WriteFlows)
		add("groups.txt", e.Bridge.WriteGroups)
	}
	slices.SortFunc(files, func(a, b capturedFile) int { return strings.Compare(a.name, b.name) })
	return files, err
}

func newManifest(e *evidence.Evidence, files []capturedFile) *manifest {
	m := &manifest{
		Format: captureFormat, Version: captureVersion, Writer: "ovnverify " + version.String(),
		Created: e.Time.UTC().Truncate(time.Second), Chassis: e.Chassis, Bridge: e.BridgeName, Controller: e.ControllerRelease,
		SHA256: map[string]string{}, Notes: e.AllNotes(), Settling: e.Settling, Log: e.Log, Skewed: e.Skewed,
		KubernetesError: e.KubernetesError, KubernetesRequired: e.KubernetesRequired,
	}
	for _, f := range files {
		sum := sha256.Sum256(f.data)
		m.SHA256[f.name] = hex.EncodeToString(sum[:])
	}
	if b := e.Bridge; b != nil {
		m.Whole, m.Headed, m.Garbled, m.Damage = b.Whole, b.Headed, b.Garbled, b.Damage
		for id, g := range b.Groups {
			if g.MaybeCut {
				m.CutGroups = append(m.CutGroups, id)
			}
		}
	}
	return m
}
