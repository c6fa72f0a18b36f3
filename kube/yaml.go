package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// maxYAML bounds a YAML file, which unlike JSON is held whole while it is read.
const maxYAML = 64 << 20

// A yamlReader remembers how a file ends, since cut YAML is often still valid.
type yamlReader struct {
	*Objects
	count int
	// last is the latest object as JSON, or nil if more of its list came after it.
	last       []byte
	beforeLast position
}

func (o *Objects) parseYAML(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(r, maxYAML+1))
	if err != nil {
		return err
	} else if len(text) > maxYAML {
		return errs.Newf(errs.ErrLimit,
			"the Kubernetes objects are more than %d MiB of YAML; save them as JSON", maxYAML>>20)
	}
	reader := &yamlReader{Objects: o}
	for in := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := in.Decode(&document); errors.Is(err, io.EOF) {
			return reader.end()
		} else if err != nil {
			return err
		}
		if err := reader.addDocument(&document); err != nil {
			return err
		}
	}
}

func (r *yamlReader) end() error {
	switch {
	case r.last == nil:
	case lacksItsEnd(r.last), r.count > 1 && len(r.Malformed) > r.beforeLast.malformed:
		return io.ErrUnexpectedEOF
	case r.count > 1:
		r.leaveOpen(r.beforeLast)
	}
	return nil
}

func (r *yamlReader) addDocument(document *yaml.Node) error {
	var list struct {
		Header     listHeader `yaml:",inline"`
		APIVersion string     `yaml:"apiVersion"`
		Items      []yaml.Node
	}
	if err := document.Decode(&list); err != nil {
		return fmt.Errorf("line %d starts neither an object nor a list", document.Line)
	}
	if list.Items == nil {
		return r.addObject(document, false)
	}
	// kubectl prints a list's kind after its items.
	if list.APIVersion != "" && list.Header.Kind == "" {
		return io.ErrUnexpectedEOF
	}
	start := r.position()
	for i := range list.Items {
		if err := r.addObject(&list.Items[i], true); err != nil {
			return err
		}
	}
	r.endList(start, list.Header)
	keysAndValues := document.Content[0].Content
	if len(keysAndValues) < 2 || keysAndValues[len(keysAndValues)-2].Value != "items" {
		r.last = nil
	}
	return nil
}

func (r *yamlReader) addObject(node *yaml.Node, listed bool) error {
	var value any
	if err := node.Decode(&value); err != nil || value == nil {
		return err
	}
	text, err := json.Marshal(value, lenient)
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	before := r.position()
	r.add(text, listed)
	r.count++
	r.last, r.beforeLast = text, before
	return nil
}
