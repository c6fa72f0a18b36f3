package saved

import (
	"bufio"
	"context"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/kube"
)

// parseKubernetes reads each command's output of a paste apart.
func parseKubernetes(r io.Reader) (parts []*kube.Objects, err error) {
	in := bufio.NewReaderSize(savedtext.Decode(r), archive.HeadSize)
	head, _ := in.Peek(archive.HeadSize) // an error comes again on the first read
	if !paste.AroundKubectl.Match(head) {
		objects, err := kube.Parse(in)
		if err != nil {
			return nil, err
		}
		return []*kube.Objects{objects}, nil
	}
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	for output := range paste.KubectlOutputs(string(text)) {
		objects, err := kube.Parse(strings.NewReader(output.Text))
		if err != nil {
			return nil, err
		}
		for i := range objects.Services {
			if item := listing.Of(&objects.Services[i].Meta); output.Chosen && item.Gap != listing.Paged {
				item.Gap = listing.Selected
			}
		}
		parts = append(parts, objects)
	}
	return parts, nil
}

// addKubernetes keeps a file for later, since it may not be needed, and can be
// read beside the databases if it is. One that is cut or too large counts too: reading it fails.
func (b *Bundle) addKubernetes(f archive.File) {
	m := &member{name: f.Name, written: f.Written}
	if !f.OnDisk || f.Size > archive.MaxFile {
		m.spooled, m.failure = b.spool.Add(f.Limited())
	}
	b.put(part.Kubernetes, m)
}

// objectFiles are the files of Kubernetes objects. Those beside one of several
// nodes' northbound database, as in a capture, are of that node's moment and
// its alone. The others are all nodes'.
type objectFiles struct {
	own    map[string][]*member // by folder
	common []*member

	once    sync.Once
	objects *kube.Objects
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

// Kubernetes returns, after Nodes, the objects that all nodes share, which is never nil.
func (b *Bundle) Kubernetes(ctx context.Context) *kube.Objects {
	files := b.objectFiles
	files.once.Do(func() { files.objects = readObjects(ctx, files.common) })
	return files.objects
}

// Kubernetes is the Bundle's with the node's own, but nil if they have no Service.
func (n *Node) Kubernetes(ctx context.Context) *kube.Objects {
	objects := n.bundle.Kubernetes(ctx)
	// Load reports a failure to choose.
	if s, _ := n.chooseDatabases(); s[part.Northbound] != nil {
		if own := n.bundle.objectFiles.own[path.Dir(s[part.Northbound].name)]; own != nil {
			objects = kube.Merge(objects, readObjects(ctx, own))
		}
	}
	if len(objects.Services) == 0 && len(objects.Malformed) == 0 && !objects.Complete {
		return nil
	}
	return objects
}

// ListedNodes returns the Nodes among the Bundle's objects, with or without Services.
func (n *Node) ListedNodes(ctx context.Context) []kube.Node {
	return n.bundle.Kubernetes(ctx).Nodes
}

// readObjects puts each file that cannot be read among the malformed objects.
func readObjects(ctx context.Context, files []*member) *kube.Objects {
	var parts []*kube.Objects
	for _, m := range files {
		err := m.read(ctx, func(r io.Reader) error {
			more, err := parseKubernetes(r)
			parts = append(parts, more...)
			return err
		})
		if err != nil {
			unread := kube.Malformed{Kind: listing.WholeFile, Reason: err.Error()}
			parts = append(parts, &kube.Objects{Malformed: []kube.Malformed{unread}})
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return kube.Merge(parts...)
}
