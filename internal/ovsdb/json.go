package ovsdb

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// This file reads RFC 7047's JSON where it does not pass through libovsdb,
// whose decoder panics on values that a damaged file can hold.

func parseSchema(doc gjson.Result) schema {
	sch := schema{}
	for name, t := range doc.Get("tables").ForEach {
		columns := map[string]column{}
		for columnName, c := range t.Get("columns").ForEach {
			columns[columnName.Str] = parseColumn(strings.Clone(columnName.Str), c.Get("type"))
		}
		sch[name.Str] = columns
	}
	return sch
}

func parseColumn(name string, kind gjson.Result) column {
	if !kind.IsObject() {
		return column{name: name, key: strings.Clone(kind.Str)}
	}
	atomic := func(base gjson.Result) string {
		if base.IsObject() {
			base = base.Get("type")
		}
		return strings.Clone(base.Str)
	}
	least, most := kind.Get("min"), kind.Get("max")
	return column{
		name: name, key: atomic(kind.Get("key")), value: atomic(kind.Get("value")),
		optional: least.Exists() && least.Int() == 0,
		many:     most.Str == "unlimited" || most.Int() > 1,
	}
}

// An interner copies values out of a large document, and shares those that
// it has seen lately. Unlike a map's, its cost does not grow with the many
// values that come only once.
type interner struct {
	seed   maphash.Seed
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
func (seen *interner) single(atom string) datum {
	slot := &seen.atoms[maphash.String(seen.seed, atom)%uint64(len(seen.atoms))]
	if *slot == nil || (*slot)[0] != atom {
		*slot = datum{strings.Clone(atom)}
	}
	return *slot
}

// two returns the first two elements of an array.
func two(array gjson.Result) (first, second gjson.Result) {
	for _, element := range array.ForEach {
		if first.Exists() {
			return first, element
		}
		first = element
	}
	return first, second
}

// atomText returns a part of the document.
func atomText(v gjson.Result) string {
	if v.IsArray() {
		_, v = two(v) // ["uuid", "..."]
	}
	if v.Type == gjson.String {
		return v.Str
	}
	return v.Raw
}

func (seen *interner) datum(v gjson.Result) datum {
	if !v.IsArray() {
		return seen.single(atomText(v))
	}
	if len(v.Raw) > longestShared {
		return seen.parse(v)
	}
	slot := &seen.others[maphash.String(seen.seed, v.Raw)%uint64(len(seen.others))]
	if slot.json != v.Raw {
		slot.json, slot.datum = strings.Clone(v.Raw), seen.parse(v)
	}
	return slot.datum
}

func (seen *interner) parse(array gjson.Result) datum {
	atom := func(v gjson.Result) string { return seen.single(atomText(v))[0] }
	switch tag, members := two(array); tag.Str {
	case "set":
		var d datum
		for _, member := range members.ForEach {
			d = append(d, atom(member))
		}
		slices.Sort(d)
		return d
	case "map":
		var room [8]pair
		pairs := room[:0]
		for _, member := range members.ForEach {
			key, value := two(member)
			pairs = append(pairs, pair{atom(key), atom(value)})
		}
		return mapDatum(pairs)
	default:
		return seen.single(atomText(members))
	}
}

// addRow adds a row of a reply to t.
func (seen *interner) addRow(t *table, columns gjson.Result) {
	row := t.newRow("")
	for name, value := range columns.ForEach {
		if name.Str == "_uuid" {
			row.UUID = strings.Clone(atomText(value))
		} else if i := t.columnIndex(name.Str); i >= 0 {
			row.values[i] = seen.datum(value)
		}
	}
	t.rows = append(t.rows, row)
}
