package ovsdb

import (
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

// An interner copies strings out of a large document, each short one once.
type interner map[string]string

func (seen interner) intern(s string) string {
	const longest, most = 40, 1 << 16
	if shared, ok := seen[s]; ok {
		return shared
	}
	s = strings.Clone(s)
	if len(s) <= longest && len(seen) < most {
		seen[s] = s
	}
	return s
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

func (seen interner) atom(v gjson.Result) string {
	if v.IsArray() {
		_, v = two(v) // ["uuid", "..."]
	}
	if v.Type == gjson.String {
		return seen.intern(v.Str)
	}
	return seen.intern(v.Raw)
}

func (seen interner) datum(v gjson.Result) datum {
	if !v.IsArray() {
		return datum{seen.atom(v)}
	}
	switch tag, members := two(v); tag.Str {
	case "set":
		var d datum
		for _, member := range members.ForEach {
			d = append(d, seen.atom(member))
		}
		slices.Sort(d)
		return d
	case "map":
		var room [8]pair
		pairs := room[:0]
		for _, member := range members.ForEach {
			key, value := two(member)
			pairs = append(pairs, pair{seen.atom(key), seen.atom(value)})
		}
		return mapDatum(pairs)
	default:
		return datum{seen.atom(members)}
	}
}
