package ovsdb

import (
	"bytes"
	"io"
	"strconv"
	"time"
)

// A Journal says when the rows of a file changed. It has those that were deleted too, back to the last compaction.
// Rows go by the first eight digits of their UUIDs, as the cookies of flows do.
type Journal struct {
	// Begins and Ends are the times of the first and the last transaction, or zero. The first
	// has all rows of its moment, if the file was compacted or is a backup.
	Begins, Ends time.Time
	// Backup is set if ovsdb-client wrote the file, so that it ends when it was saved.
	Backup bool

	rows    map[string]map[uint32]life // by table
	deleted map[string]time.Time
	// startsWith has the tables with rows in the first transaction.
	startsWith map[string]bool
	// touched are the rows of the transaction that is being read, whose date may come last.
	touched []touch
}

// A life has times in milliseconds, which are 0 in the first transaction.
type life struct {
	created, changed int64
	deleted          bool
}

type touch struct {
	table   string
	row     uint32
	deleted bool
}

// ReadFileWithJournal is ReadFile, and also notes the changes to some tables, whether or not a query names them.
func ReadFileWithJournal(r io.Reader, database string, queries []Query, tables ...string) (*Snapshot, error) {
	j := &Journal{rows: map[string]map[uint32]life{}, deleted: map[string]time.Time{}, startsWith: map[string]bool{}}
	for _, name := range tables {
		j.rows[name] = map[uint32]life{}
	}
	s, err := (&replay{database: database, queries: queries, journal: j}).read(r)
	if err == nil {
		s.journal = j
	}
	return s, err
}

// Journal returns nil unless s came from ReadFileWithJournal. s may be nil.
func (s *Snapshot) Journal() *Journal {
	if s == nil {
		return nil
	}
	return s.journal
}

// ShortID returns what a Journal knows a row by.
func ShortID(uuid string) uint32 {
	n, _ := strconv.ParseUint(uuid[:min(8, len(uuid))], 16, 32) // a damaged UUID is no row's
	return uint32(n)
}

// follows reports whether j notes a table. j may be nil.
func (j *Journal) follows(table string) bool { return j != nil && j.rows[table] != nil }

func (j *Journal) touch(table string, uuid []byte, deleted bool) {
	j.touched = append(j.touched, touch{table, ShortID(string(uuid[:min(8, len(uuid))])), deleted})
}

// commit ends a transaction, whose date is 0 if the file has none.
func (j *Journal) commit(text []byte, date int64, first bool) {
	if date > 0 {
		j.Ends = time.UnixMilli(date)
	}
	if first {
		j.Begins, date = j.Ends, 0
	}
	j.Backup = first && bytes.Contains(text, []byte(`"_comment":"produced by \"ovsdb-client backup`))
	for _, t := range j.touched {
		row, had := j.rows[t.table][t.row]
		if !had {
			row.created = date
		}
		row.changed, row.deleted = date, t.deleted
		j.rows[t.table][t.row] = row
		j.startsWith[t.table] = j.startsWith[t.table] || first
		if t.deleted {
			j.deleted[t.table] = j.Ends
		}
	}
	j.touched = j.touched[:0]
}

// Had reports whether a table has had a row at any time since the file Begins.
func (j *Journal) Had(table string, row uint32) bool {
	_, had := j.rows[table][row]
	return had
}

// Deleted reports whether the file shows a row's end.
func (j *Journal) Deleted(table string, row uint32) bool { return j.rows[table][row].deleted }

// Created returns when a row was made. It is zero if that was before the file Begins, or is not known.
func (j *Journal) Created(table string, row uint32) time.Time {
	return timeOf(j.rows[table][row].created)
}

// Changed is Created for a row's last change.
func (j *Journal) Changed(table string, row uint32) time.Time {
	return timeOf(j.rows[table][row].changed)
}

func timeOf(date int64) time.Time {
	if date <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(date)
}

// LastChange is the latest of Changed over a table's rows.
func (j *Journal) LastChange(table string) (latest time.Time) {
	for row := range j.rows[table] {
		if changed := j.Changed(table, row); changed.After(latest) {
			latest = changed
		}
	}
	return latest
}

// LastDeletion returns when a table last lost a row, or zero.
func (j *Journal) LastDeletion(table string) time.Time { return j.deleted[table] }

// Whole reports whether the file goes back to before a table had any row.
func (j *Journal) Whole(table string) bool { return !j.Begins.IsZero() && !j.startsWith[table] }
