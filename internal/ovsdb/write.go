package ovsdb

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

type schemaJSON struct {
	Name    string               `json:"name"`
	Version string               `json:"version"`
	Tables  map[string]tableJSON `json:"tables"`
}

type tableJSON struct {
	Columns map[string]columnJSON `json:"columns"`
	IsRoot  bool                  `json:"isRoot"`
}

type columnJSON struct {
	Type struct {
		Key   string          `json:"key"`
		Value string          `json:"value,omitempty"`
		Min   int             `json:"min"`
		Max   json.RawMessage `json:"max"`
	} `json:"type"`
}

// WriteFile writes s as a standalone database file that ovsdb-tool can read.
// Its schema has just the selected columns, and no references between tables.
func (s *Snapshot) WriteFile(w io.Writer) error {
	doc := schemaJSON{Name: s.Database, Version: "0.0.0", Tables: map[string]tableJSON{}}
	for name, t := range s.tables {
		columns := map[string]columnJSON{}
		declared := t.columns
		if len(declared) == 0 { // ovsdb-tool refuses a table of nothing but UUIDs
			declared = []column{{name: "unused", key: "string", optional: true}}
		}
		for _, c := range declared {
			var j columnJSON
			j.Type.Key, j.Type.Value = c.key, c.value
			j.Type.Max = json.RawMessage("1")
			if !c.optional && !c.many {
				j.Type.Min = 1
			}
			if c.many {
				j.Type.Max = json.RawMessage(`"unlimited"`)
			}
			columns[c.name] = j
		}
		doc.Tables[name] = tableJSON{columns, true}
	}
	body, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	if err := writeRecord(w, body); err != nil {
		return err
	}
	// An empty transaction first tells an empty database from a cut file.
	if err := writeRecord(w, []byte("{}")); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		if err := writeRows(w, name, s.tables[name].rows); err != nil {
			return err
		}
	}
	return nil
}

// writeRows gives each row a record, and so a line, which suits grep.
func writeRows(w io.Writer, table string, rows []Row) error {
	var body []byte
	for _, row := range rows {
		body = append(appendRow(startChange(body[:0], table, row), row), "}}"...)
		if err := writeRecord(w, body); err != nil {
			return err
		}
	}
	return nil
}

// startChange appends a transaction on one row, up to the row's value.
func startChange(b []byte, table string, row Row) []byte {
	b = append(appendString(append(b, '{'), table), ":{"...)
	return append(appendString(b, row.UUID), ':')
}

func appendRow(b []byte, row Row) []byte {
	b = append(b, '{')
	for i, c := range row.table.columns {
		if len(row.values[i]) == 0 {
			continue
		}
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = appendDatum(append(appendString(b, c.name), ':'), c, row.values[i])
	}
	return append(b, '}')
}

func appendDatum(b []byte, c column, d datum) []byte {
	if len(d) == 1 {
		return appendAtom(b, c.key, d[0])
	}
	if c.isMap() {
		b = append(b, `["map",[`...)
		for i := 0; i+1 < len(d); i += 2 {
			b = append(appendAtom(append(b, '['), c.key, d[i]), ',')
			b = append(appendAtom(b, c.value, d[i+1]), "],"...)
		}
	} else {
		b = append(b, `["set",[`...)
		for _, atom := range d {
			b = append(appendAtom(b, c.key, atom), ',')
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), "]]"...)
}

func appendAtom(b []byte, kind, atom string) []byte {
	switch kind {
	case "string":
		return appendString(b, atom)
	case "uuid":
		return append(appendString(append(b, `["uuid",`...), atom), ']')
	}
	return append(b, atom...)
}

// appendString leaves "&&" as it is, unlike json.Marshal, so that a logical
// flow can be searched for.
func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // it replaces invalid UTF-8
	return b
}
