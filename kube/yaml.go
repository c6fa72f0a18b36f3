package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// A yamlReader remembers how a file ends, since cut YAML is often still valid.
type yamlReader struct {
	*Objects
	count int
	// last is the latest object as JSON, or nil if more of its list came after it.
	last       []byte
	beforeLast position

	// document is the one being read, without the items that were split off since start.
	document *yaml.Node
	start    position
	hasItems bool
}

func (o *Objects) parseYAML(r io.Reader) error {
	reader, text := &yamlReader{Objects: o}, newItemSplitter(r)
	added := 0 // lines of the splitter's
	for in := yaml.NewDecoder(text); ; {
		var document yaml.Node
		err := in.Decode(&document)
		switch {
		case text.err != nil:
			return text.err
		case errors.Is(err, io.EOF):
			return cmp.Or(withoutLines(reader.endDocument(), added), reader.end())
		case err == nil:
			if root := document.Content[0]; root.Tag == itemTag || root.Tag == restTag {
				added++
			}
			err = reader.addPiece(document.Content[0])
		}
		if err != nil {
			return withoutLines(err, added)
		}
	}
}

var lineNumber = regexp.MustCompile(`line \d+`)

// withoutLines takes some lines off the number in an error's text.
func withoutLines(err error, lines int) error {
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(text string) string {
		number, _ := strconv.Atoi(text[len("line "):])
		return fmt.Sprint("line ", max(number-lines, 1))
	}))
}

func (r *yamlReader) addPiece(root *yaml.Node) error {
	switch {
	case root.Tag == itemTag && len(root.Content) == 1 && r.document != nil:
		r.hasItems = true
		return r.addObject(root.Content[0], true)
	case root.Tag == restTag && r.hasItems:
		r.document.Content = append(r.document.Content, root.Content...)
		return nil
	}
	err := r.endDocument()
	r.document, r.start = root, r.position()
	r.hasItems = false
	return err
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

func (r *yamlReader) endDocument() error {
	document := r.document
	if document == nil {
		return nil
	}
	var list struct {
		Header     listHeader `yaml:",inline"`
		APIVersion string     `yaml:"apiVersion"`
		Items      []yaml.Node
	}
	if err := document.Decode(&list); err != nil {
		return fmt.Errorf("line %d starts neither an object nor a list", document.Line)
	}
	if list.Items == nil && !r.hasItems {
		return r.addObject(document, false)
	}
	// kubectl prints a list's kind after its items.
	if list.APIVersion != "" && list.Header.Kind == "" {
		return io.ErrUnexpectedEOF
	}
	for i := range list.Items {
		if err := r.addObject(&list.Items[i], true); err != nil {
			return err
		}
	}
	r.endList(r.start, list.Header)
	keysAndValues := document.Content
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
