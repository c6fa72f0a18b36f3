package ovsdb

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"
)

// ReadFileAt is ReadFile for the database as it was at a moment. If the file
// was compacted since, it gives the earliest state that is left; see [Snapshot.Reaches].
func ReadFileAt(r io.Reader, database string, queries []Query, moment time.Time) (*Snapshot, error) {
	return (&replay{database: database, queries: queries, until: moment.UnixMilli()}).read(r)
}

// Reaches reports whether the records of s's file go back to a moment.
func (s *Snapshot) Reaches(moment time.Time) bool { return s.begins <= moment.UnixMilli() }

// dateMember cannot match within a string, where quotes are escaped.
var dateMember = regexp.MustCompile(`"_date":\s*(\d+)`)

// endsBefore reports whether a transaction, and so every one after it, is later than what is asked for.
func (log *replay) endsBefore(transaction []byte) bool {
	if log.until != 0 && log.applied > 0 && !log.ended {
		date := dateMember.FindSubmatch(transaction)
		log.ended = date != nil && integer(date[1]) > log.until
	}
	return log.ended
}

// WriteFileSince is WriteFile for a database that had the rows of earlier, which
// answers the same queries. ReadFileAt gives those for any moment before s's last change.
func (s *Snapshot) WriteFileSince(w io.Writer, earlier *Snapshot) error {
	if earlier == nil {
		return s.WriteFile(w)
	}
	// A conversion may have changed the schema meanwhile.
	start := &Snapshot{Database: s.Database, tables: map[string]*table{}}
	for name, t := range s.tables {
		start.tables[name] = t.withRows(earlier.Rows(name))
	}
	if err := start.WriteFile(w); err != nil {
		return err
	}
	if err := writeRecord(w, fmt.Appendf(nil, `{"_date":%d}`, s.changed)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		for _, row := range rowsNotIn(start.Rows(name), s.ByUUID(name)) {
			if err := writeRecord(w, append(startChange(nil, name, row), "null}}"...)); err != nil {
				return err
			}
		}
		if err := writeRows(w, name, rowsNotIn(s.Rows(name), start.ByUUID(name))); err != nil {
			return err
		}
	}
	return nil
}

// withRows returns a table with t's columns and the values of other rows.
func (t *table) withRows(rows []Row) *table {
	other := &table{columns: t.columns}
	for _, row := range rows {
		copied := other.newRow(row.UUID)
		for i, c := range t.columns {
			if k := row.table.columnIndex(c.name); k >= 0 && row.table.columns[k].isMap() == c.isMap() {
				copied.values[i] = row.values[k]
			}
		}
		other.rows = append(other.rows, copied)
	}
	return other
}

// rowsNotIn returns the rows that others lacks, or has with other values.
func rowsNotIn(rows []Row, others map[string]Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		other, ok := others[row.UUID]
		return ok && slices.EqualFunc(row.values, other.values, slices.Equal)
	})
}
