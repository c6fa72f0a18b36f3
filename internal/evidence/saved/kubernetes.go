package saved

import (
	"bufio"
	"context"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/kube"
)

var ofServices = regexp.MustCompile(
	`kind"?: ?"?(?:Service|EndpointSlice)(?:List)?\b|\b(?:addressType|clusterIPs?)"?:`)

// parseKubernetes reads each command's output of a paste apart.
func parseKubernetes(in io.Reader, head []byte) (parts []*kube.Objects, err error) {
	outputs := []io.Reader{in}
	if paste.AroundKubectl.Match(head) {
		text, err := io.ReadAll(in)
		if err != nil {
			return nil, err
		}
		outputs = nil
		for _, output := range paste.AroundKubectl.Split(string(text), -1) {
			outputs = append(outputs, strings.NewReader(output))
		}
	}
	for _, output := range outputs {
		objects, err := kube.Parse(output)
		if err != nil {
			return nil, err
		}
		parts = append(parts, objects)
	}
	return parts, nil
}

// addKubernetes keeps a file for later, since it may not be needed, and can be
// read beside the databases if it is.
func (b *Bundle) addKubernetes(f archive.File) (err error) {
	m := &member{name: f.Name}
	if !f.OnDisk {
		m.spooled, err = b.spool.Add(f.Limited())
		if err != nil {
			return archive.Damaged(f.Name, err)
		}
	}
	b.put(part.Kubernetes, m)
	return nil
}

// objectFiles are the files of Kubernetes objects. Those beside one of several
// nodes' northbound database, as in a capture, are of that node's moment and
// its alone. The others are all nodes'.
type objectFiles struct {
	own    map[string][]*member // by folder
	common []*member

	once    sync.Once
	objects *kube.Objects
	notes   []string
}

func (b *Bundle) sortObjectFiles() *objectFiles {
	databases := map[string]int{}
	for _, m := range b.files[part.Northbound] {
		databases[path.Dir(m.name)]++
	}
	files := &objectFiles{own: map[string][]*member{}}
	for _, m := range b.files[part.Kubernetes] {
		if folder := path.Dir(m.name); databases[folder] == 1 && len(b.files[part.Northbound]) > 1 {
			files.own[folder] = append(files.own[folder], m)
		} else {
			files.common = append(files.common, m)
		}
	}
	return files
}

// Kubernetes returns, after Nodes, the objects that all nodes share, which is
// never nil, and notes on the files that could not be read.
func (b *Bundle) Kubernetes(ctx context.Context) (*kube.Objects, []string) {
	files := b.objectFiles
	files.once.Do(func() { files.objects, files.notes = readObjects(ctx, files.common) })
	return files.objects, files.notes
}

// Kubernetes is the Bundle's with the node's own, but nil if they have no Service.
func (n *Node) Kubernetes(ctx context.Context) (*kube.Objects, []string) {
	objects, notes := n.bundle.Kubernetes(ctx)
	// Load reports a failure to choose.
	if s, _ := n.chooseDatabases(); s[part.Northbound] != nil {
		if own := n.bundle.objectFiles.own[path.Dir(s[part.Northbound].name)]; own != nil {
			more, moreNotes := readObjects(ctx, own)
			objects, notes = kube.Merge(objects, more), slices.Concat(notes, moreNotes)
		}
	}
	if len(objects.Services) == 0 && len(objects.Malformed) == 0 && !objects.Complete {
		return nil, notes
	}
	return objects, notes
}

// ListedNodes returns the Nodes among the Bundle's objects, with or without Services.
func (n *Node) ListedNodes(ctx context.Context) []kube.Node {
	objects, _ := n.bundle.Kubernetes(ctx)
	return objects.Nodes
}

func readObjects(ctx context.Context, files []*member) (_ *kube.Objects, notes []string) {
	const mostNotes = 3
	var parts []*kube.Objects
	for _, m := range files {
		var hasServices bool
		err := m.read(ctx, func(r io.Reader) error {
			in := bufio.NewReaderSize(savedtext.Decode(r), archive.HeadSize)
			head, _ := in.Peek(archive.HeadSize) // an error comes again on the first read
			hasServices = ofServices.Match(head)
			more, err := parseKubernetes(in, head)
			parts = append(parts, more...)
			return err
		})
		if err != nil && hasServices {
			parts = append(parts,
				&kube.Objects{Malformed: []kube.Malformed{{Kind: listing.WholeFile, Reason: err.Error()}}})
		}
		if err != nil && len(notes) < mostNotes {
			notes = append(notes, "a file was passed over: "+err.Error())
		}
	}
	if len(parts) == 1 {
		return parts[0], notes
	}
	return kube.Merge(parts...), notes
}
