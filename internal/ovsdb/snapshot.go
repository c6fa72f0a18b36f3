// Package ovsdb selects rows from an OVSDB database: over a socket, through
// ovsdb-client on another machine, or from a database file. All three give
// the same Snapshot, as package libclient does through libovsdb. It only selects.
package ovsdb

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"
)

// A Query asks for rows. Tables and columns that a database lacks are left
// out, so one query serves every release. Queries on one table are merged:
// their rows all have the columns that any of them names.
type Query struct {
	Table   string
	Columns []string
	Where   []Condition // all must hold, on columns among Columns
	// Common are columns in which most rows agree. It is only a hint for speed.
	Common []string
	// Sparse says that the table is large, and most of its columns are empty. It too is only a hint.
	Sparse bool
	// Bulk says that the select is a long scan. Many of them may be spread over several transactions.
	Bulk bool
}

// A Condition requires a column to equal Value or, with a Key, a map to hold
// that pair. Not requires the opposite.
type Condition struct {
	Column, Key, Value string
	Not                bool
}

// A Snapshot is the answer to some queries.
type Snapshot struct {
	Database string
	// Notes are for the report: a torn record, a follower that answered.
	Notes []string

	tables  map[string]*table
	torn    bool
	journal *Journal
	// begins and changed are the times of a file's first and last whole transaction, in milliseconds, or 0.
	begins, changed int64
}

// Torn reports whether s's file lost its end.
func (s *Snapshot) Torn() bool { return s.torn }

// TornBefore reports whether s's file lost its end while other went on
// changing, so that other may reflect transactions that s lacks.
func (s *Snapshot) TornBefore(other *Snapshot) bool {
	mayBeOlder := other.changed == 0 || s.changed <= other.changed
	return s.torn && mayBeOlder
}

// LastChange returns the time of the latest transaction in the files that some
// snapshots came from. It passes over nil, and is zero if no file says.
func LastChange(snapshots ...*Snapshot) (latest time.Time) {
	for _, s := range snapshots {
		if s != nil && s.changed > 0 && time.UnixMilli(s.changed).After(latest) {
			latest = time.UnixMilli(s.changed)
		}
	}
	return latest
}

type table struct {
	columns []column
	rows    []Row
}

type column struct {
	name       string
	key, value string // atomic types; value is empty unless this is a map
	optional   bool
	many       bool
}

func (c column) isMap() bool { return c.value != "" }

// A datum is a column's atoms as sorted text; a map's keys and values alternate.
type datum = []string

// A Row reads an absent column as empty, as the zero Row does all.
type Row struct {
	UUID   string
	table  *table
	values []datum
}

// Rows returns a table's rows, sorted by UUID.
func (s *Snapshot) Rows(name string) []Row {
	if t := s.tables[name]; t != nil {
		return t.rows
	}
	return nil
}

// Has reports whether a table was asked for and the database has it.
func (s *Snapshot) Has(name string) bool { return s.tables[name] != nil }

// ByUUID indexes a table's rows.
func (s *Snapshot) ByUUID(name string) map[string]Row {
	rows := make(map[string]Row, len(s.Rows(name)))
	for _, row := range s.Rows(name) {
		rows[row.UUID] = row
	}
	return rows
}

// With returns the rows of s and of a later snapshot of the same database,
// which may be nil. A row that both have has the columns of both.
func (s *Snapshot) With(later *Snapshot) *Snapshot {
	if s == nil || later == nil {
		return s
	}
	both := *s
	both.tables = maps.Clone(s.tables)
	for name, t := range later.tables {
		if earlier := s.tables[name]; earlier != nil && earlier != t {
			t = joinTables(earlier, t)
		}
		both.tables[name] = t
	}
	return &both
}

func joinTables(earlier, later *table) *table {
	t := &table{columns: slices.Clone(later.columns), rows: merged(later.rows, earlier.rows)}
	for _, c := range earlier.columns {
		if t.columnIndex(c.name) < 0 {
			t.columns = append(t.columns, c)
		}
	}
	for i := 1; i < len(t.rows) && len(t.columns) > len(later.columns); i++ {
		if first, second := t.rows[i-1], t.rows[i]; sameRow(first, second) {
			row := t.newRow(first.UUID)
			for k, c := range t.columns {
				if k < len(later.columns) {
					row.values[k] = first.Strings(c.name)
				} else {
					row.values[k] = second.Strings(c.name)
				}
			}
			t.rows[i-1] = row
		}
	}
	t.rows = slices.CompactFunc(t.rows, sameRow)
	return t
}

// merged sorts two sorted lists together. Of equal rows, a's comes first.
func merged(a, b []Row) []Row {
	rows := make([]Row, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].UUID < a[0].UUID {
			rows, b = append(rows, b[0]), b[1:]
		} else {
			rows, a = append(rows, a[0]), a[1:]
		}
	}
	return append(append(rows, a...), b...)
}

func sameRow(a, b Row) bool { return a.UUID == b.UUID }

// Strings returns the members of a set.
func (r Row) Strings(name string) []string {
	if r.table == nil {
		return nil
	}
	if i := r.table.columnIndex(name); i >= 0 {
		return r.values[i]
	}
	return nil
}

// String returns a single value, or "".
func (r Row) String(name string) string {
	if atoms := r.Strings(name); len(atoms) > 0 {
		return atoms[0]
	}
	return ""
}

// Int returns a single number, or 0.
func (r Row) Int(name string) int {
	n, _ := strconv.Atoi(r.String(name))
	return n
}

// Pairs yields a map's keys and values.
func (r Row) Pairs(name string) iter.Seq2[string, string] {
	atoms := r.Strings(name)
	return func(yield func(key, value string) bool) {
		for i := 0; i+1 < len(atoms); i += 2 {
			if !yield(atoms[i], atoms[i+1]) {
				return
			}
		}
	}
}

// Get returns one value of a map, or "".
func (r Row) Get(name, key string) string {
	atoms := r.Strings(name)
	for i := 0; i+1 < len(atoms); i += 2 {
		if atoms[i] == key {
			return atoms[i+1]
		}
	}
	return ""
}

// Meets reports whether all the conditions hold.
func (r Row) Meets(where []Condition) bool {
	for _, c := range where {
		value := r.String(c.Column)
		if c.Key != "" {
			value = r.Get(c.Column, c.Key)
		}
		if (value == c.Value) == c.Not {
			return false
		}
	}
	return true
}

func (t *table) columnIndex(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
}

func (t *table) newRow(uuid string) Row { return Row{uuid, t, make([]datum, len(t.columns))} }

// defaults are the values that a file leaves out and a server does not.
var defaults = map[string]datum{"string": {""}, "integer": {"0"}, "boolean": {"false"}}

// finish makes snapshots from all sources alike: rows in order, once each
// though two queries selected them, and with their default values.
func (s *Snapshot) finish() *Snapshot {
	for _, t := range s.tables {
		for i, c := range t.columns {
			for _, row := range t.rows {
				if !c.optional && !c.many && row.values[i] == nil {
					row.values[i] = defaults[c.key]
				}
			}
		}
		slices.SortFunc(t.rows, func(a, b Row) int { return cmp.Compare(a.UUID, b.UUID) })
		t.rows = slices.CompactFunc(t.rows, sameRow)
	}
	return s
}

// A schema gives each table's columns.
type schema map[string]map[string]column

// plan returns an empty snapshot for the queries, and those that can be asked.
func (sch schema) plan(database string, queries []Query) (*Snapshot, []Query) {
	s := &Snapshot{Database: database, tables: map[string]*table{}}
	var possible []Query
	for _, q := range queries {
		columns, ok := sch[q.Table]
		if !ok {
			continue
		}
		t := s.tables[q.Table]
		if t == nil {
			t = &table{}
			s.tables[q.Table] = t
		}
		for _, name := range q.Columns {
			c, ok := columns[name]
			if name == Version {
				c, ok = column{name: name, key: "uuid"}, true
			}
			if ok && t.columnIndex(name) < 0 {
				t.columns = append(t.columns, c)
			}
		}
		if !slices.ContainsFunc(q.Where, func(c Condition) bool { return t.columnIndex(c.Column) < 0 }) {
			possible = append(possible, q)
		}
	}
	return s, withoutRepeats(possible)
}

// withoutRepeats drops the queries on a table that another reads whole.
func withoutRepeats(queries []Query) (needed []Query) {
	whole := map[string]int{}
	for i, q := range slices.Backward(queries) {
		if len(q.Where) == 0 {
			whole[q.Table] = i
		}
	}
	for i, q := range queries {
		if first, ok := whole[q.Table]; !ok || first == i {
			needed = append(needed, q)
		}
	}
	return needed
}

// A Pair is one entry of a map.
type Pair struct{ Key, Value string }

// MapAtoms returns a map's keys and values as a row holds them.
func MapAtoms(pairs []Pair) []string {
	if len(pairs) == 0 {
		return nil
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return cmp.Compare(a.Key, b.Key) })
	d := make(datum, 0, 2*len(pairs))
	for _, p := range pairs {
		d = append(d, p.Key, p.Value)
	}
	return d
}
