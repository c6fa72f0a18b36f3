package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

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
	if start := bytes.TrimSpace(head); bytes.IndexAny(start, "{[") == 0 {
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
			start := o.position()
			err = o.parseItems(in)
			o.endList(start, listHeader{})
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
	fields, isList := map[string]jsontext.Value{}, false
	start := o.position()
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
	}
	text, err := json.Marshal(fields, lenient)
	if err != nil {
		return err
	}
	if !isList {
		o.add(text, false)
		return nil
	}
	var header listHeader
	err = json.Unmarshal(text, &header, lenient)
	o.endList(start, header)
	return err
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
