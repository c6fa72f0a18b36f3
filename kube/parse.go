package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// maxYAML bounds a YAML file, which unlike JSON is held whole while it is read.
const maxYAML = 64 << 20

// lenient accepts what encoding/json and the API server do, and saves the work of refusing it.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Parse reads any number of lists and single objects, as JSON or YAML, and
// passes over kinds that it has no use for. An object that is given twice is
// kept in its newer version. One that cannot be read is put in
// [Objects.Malformed]; only text that is neither JSON nor YAML is an error.
func Parse(r io.Reader) (*Objects, error) {
	o := &Objects{}
	in := bufio.NewReaderSize(savedtext.Decode(r), 64<<10)
	head, _ := in.Peek(4096) // an error comes again on the first read
	parse := o.parseYAML
	if start := bytes.TrimSpace(head); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		parse = o.parseJSON
	}
	switch err := parse(in); {
	case errors.Is(err, errs.ErrLimit):
		return nil, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errs.Newf(errs.ErrMalformed, "the Kubernetes objects are cut off; save them again")
	case err != nil:
		return nil, errs.Newf(errs.ErrMalformed, "read Kubernetes objects: %w", err)
	}
	o.normalize()
	return o, nil
}

func (o *Objects) parseJSON(r io.Reader) error {
	in := jsontext.NewDecoder(r, lenient)
	for {
		var err error
		switch in.PeekKind() {
		case '{':
			err = o.parseDocument(in)
		case '[':
			before := len(o.Services)
			err = errors.Join(o.parseItems(in), o.endList(before, nil))
		default:
			_, err = in.ReadToken()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = fmt.Errorf("a value that is no object ends at byte %d", in.InputOffset())
			}
		}
		if err != nil {
			return err
		}
	}
}

// parseDocument holds only a few of a list's items at a time.
func (o *Objects) parseDocument(in *jsontext.Decoder) error {
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	fields, isList, before := map[string]jsontext.Value{}, false, len(o.Services)
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		switch name := token.String(); {
		case name == "items" && in.PeekKind() == '[':
			isList, err = true, o.parseItems(in)
		default:
			var value jsontext.Value
			value, err = in.ReadValue()
			fields[name] = value.Clone()
		}
		if err != nil {
			return err
		}
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	} else if isList {
		return o.endList(before, fields[keyProvenance])
	}
	single, err := json.Marshal(fields, lenient)
	if err == nil {
		o.add(single, false)
	}
	return err
}

// endList notes how much a list covers, given how many Services came before
// it. One that WriteJSON wrote says so itself.
func (o *Objects) endList(before int, written jsontext.Value) error {
	var p provenance
	if written == nil {
		list := o.Services[before:]
		p.AllNamespaces = slices.ContainsFunc(list, func(s Service) bool { return s.Namespace != list[0].Namespace })
	} else if err := json.Unmarshal(written, &p); err != nil {
		return err
	}
	o.Complete, o.AllNamespaces = o.Complete || p.Complete, o.AllNamespaces || p.AllNamespaces
	o.Malformed = append(o.Malformed, p.Malformed...)
	return nil
}

// parseItems decodes on other cores, which takes three times as long as
// finding where an item ends.
func (o *Objects) parseItems(in *jsontext.Decoder) error {
	const itemsPerPart, mostWorkers = 128, 3
	var parts []*Objects
	var workers errgroup.Group
	workers.SetLimit(mostWorkers)
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != ']' {
		items := make([]jsontext.Value, 0, itemsPerPart)
		for err == nil && in.PeekKind() != ']' && len(items) < itemsPerPart {
			var item jsontext.Value
			item, err = in.ReadValue()
			items = append(items, item.Clone())
		}
		part := &Objects{}
		parts = append(parts, part)
		workers.Go(func() error {
			for _, item := range items {
				part.add(item, true)
			}
			return nil
		})
	}
	if err := errors.Join(err, workers.Wait()); err != nil {
		return err
	}
	o.join(parts)
	_, err = in.ReadToken()
	return err
}

func (o *Objects) parseYAML(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(r, maxYAML+1))
	if err != nil {
		return err
	} else if len(text) > maxYAML {
		return errs.Newf(errs.ErrLimit, "the Kubernetes objects are more than %d MiB of YAML; save them as JSON", maxYAML>>20)
	}
	for in := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := in.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := o.addDocument(&document); err != nil {
			return err
		}
	}
}

func (o *Objects) addDocument(document *yaml.Node) error {
	var list struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Items      []yaml.Node
	}
	if err := document.Decode(&list); err != nil {
		return fmt.Errorf("line %d starts neither an object nor a list", document.Line)
	}
	if list.Items == nil {
		return o.addYAML(document, false)
	}
	// Cut YAML is often still valid, but a list's kind comes after its items.
	if list.APIVersion != "" && list.Kind == "" {
		return io.ErrUnexpectedEOF
	}
	before := len(o.Services)
	for i := range list.Items {
		if err := o.addYAML(&list.Items[i], true); err != nil {
			return err
		}
	}
	return o.endList(before, nil)
}

func (o *Objects) addYAML(node *yaml.Node, listed bool) error {
	var value any
	if err := node.Decode(&value); err != nil || value == nil {
		return err
	}
	text, err := json.Marshal(value, lenient)
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	o.add(text, listed)
	return nil
}
