package ovsdb

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// This file reads RFC 7047's JSON, and takes any value that a damaged file can hold.

func parseSchema(text []byte) schema {
	sch := schema{}
	for name, t := range fields(fields(text)["tables"]) {
		sch[name] = map[string]column{}
		for columnName, c := range fields(fields(t)["columns"]) {
			sch[name][columnName] = parseColumn(columnName, fields(c)["type"])
		}
	}
	return sch
}

func parseColumn(name string, columnType jsontext.Value) column {
	atomic := func(base jsontext.Value) string {
		if base.Kind() == '{' {
			base = fields(base)["type"]
		}
		return string(unquote(base))
	}
	if columnType.Kind() != '{' {
		return column{name: name, key: atomic(columnType)}
	}
	t := fields(columnType)
	return column{
		name: name, key: atomic(t["key"]), value: atomic(t["value"]),
		optional: string(t["min"]) == "0",
		many:     string(t["max"]) == `"unlimited"` || integer(t["max"]) > 1,
	}
}

// integer returns 0 for any other value.
func integer(v []byte) int64 {
	n, _ := strconv.ParseInt(string(v), 10, 64)
	return n
}

// An interner copies values out of a large document, and shares those that
// it has seen lately. Unlike a map's, its cost does not grow with the many
// values that come only once.
type interner struct {
	seed   maphash.Seed
	in     scanner
	atoms  [2048]datum
	others [512]struct {
		json  string
		datum datum
	}
}

// longestShared bounds the JSON, and so the atoms, of a set or map that rows share.
const longestShared = 256

func newInterner() *interner { return &interner{seed: maphash.MakeSeed()} }

// single returns the datum that has just this atom.
func (seen *interner) single(atom []byte) datum {
	slot := &seen.atoms[maphash.Bytes(seen.seed, atom)%uint64(len(seen.atoms))]
	if *slot == nil || (*slot)[0] != string(atom) {
		*slot = datum{string(atom)}
	}
	return *slot
}

// atom reads a plain value, or the UUID of ["uuid", "..."].
func (seen *interner) atom() (atom string) {
	in := &seen.in
	if in.next() != '[' {
		return seen.single(unquote(in.value()))[0]
	}
	var last jsontext.Value
	for range in.elements {
		last = in.value()
	}
	return seen.single(unquote(last))[0]
}

// uuidOf returns the UUID in a value, if that is spelled as Open vSwitch does it.
func uuidOf(v jsontext.Value) (uuid []byte, ok bool) {
	const before, after, length = `["uuid","`, `"]`, 36
	if len(v) != len(before)+length+len(after) || string(v[:len(before)]) != before {
		return nil, false
	}
	return v[len(before):][:length], true
}

// uuid copies a row's own, which no other row would share.
func (seen *interner) uuid(v jsontext.Value) string {
	if uuid, ok := uuidOf(v); ok {
		return string(uuid)
	}
	return cmp.Or(seen.datum(v)...)
}

func (seen *interner) datum(v jsontext.Value) datum {
	if uuid, ok := uuidOf(v); ok {
		return seen.single(uuid)
	}
	switch {
	case v.Kind() != '[':
		return seen.single(unquote(v))
	case len(v) > longestShared:
		return seen.parse(v)
	}
	slot := &seen.others[maphash.Bytes(seen.seed, v)%uint64(len(seen.others))]
	if slot.json != string(v) {
		slot.json, slot.datum = string(v), seen.parse(v)
	}
	return slot.datum
}

// parse reads ["set", [...]], ["map", [...]] or ["uuid", "..."].
func (seen *interner) parse(array jsontext.Value) (d datum) {
	in := seen.in.over(array)
	in.enter('[')
	switch string(unquote(in.value())) {
	case "set":
		for range in.elements {
			d = append(d, seen.atom())
		}
		slices.Sort(d)
		return d
	case "map":
		var room [8]Pair
		pairs := room[:0]
		for range in.elements {
			var keyAndValue [2]string
			for i := range in.elements {
				keyAndValue[min(i, 1)] = seen.atom()
			}
			pairs = append(pairs, Pair{keyAndValue[0], keyAndValue[1]})
		}
		return MapAtoms(pairs)
	}
	return seen.single(unquote(in.value()))
}

// update reads a row's columns into row. With isDiff, sets and maps hold only what changes.
func (seen *interner) update(row *Row, in *scanner, isDiff bool) {
	for name := range in.members {
		i, isUUID := row.table.columnIndex(string(name)), string(name) == "_uuid"
		switch value := in.value(); {
		case isUUID:
			row.UUID = seen.uuid(value)
		case i < 0:
		case isDiff && row.table.columns[i].many:
			row.values[i] = applyDiff(row.values[i], seen.datum(value), row.table.columns[i].isMap())
		default:
			row.values[i] = seen.datum(value)
		}
	}
}

// addResults adds the rows in the results of a transaction. The error is the server's refusal.
func (s *Snapshot) addResults(in *scanner, queries []Query) error {
	seen, answered := newInterner(), 0
	var said string
	for i := range in.elements {
		for name := range in.members {
			if string(name) != "rows" || i >= len(queries) {
				said = fmt.Sprintf("%.200s", said+" "+string(unquote(in.value())))
				continue
			}
			answered++
			t := s.tables[queries[i].Table]
			for range in.elements {
				row := t.newRow("")
				seen.update(&row, in, false)
				t.rows = append(t.rows, row)
			}
		}
	}
	if answered != len(queries) {
		return refusal(said)
	}
	return nil
}

func refusal(said string) error {
	return fmt.Errorf("the server refused: %.200q", strings.TrimSpace(said))
}
