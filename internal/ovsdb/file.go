package ovsdb

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// Identify reads a file's first record. It returns the database's name and,
// for a raft log, the id that all members of its cluster share.
func Identify(r io.Reader) (database, cluster string, err error) {
	first, err := firstRecord(newRecordReader(r))
	return strings.Clone(first.Get("name").Str), strings.Clone(first.Get("cluster_id").Str), err
}

func firstRecord(records *recordReader) (gjson.Result, error) {
	first, err := records.next()
	if errors.Is(err, io.EOF) || errors.Is(err, errTorn) {
		err = errs.Newf(errs.ErrMalformed, "the file is cut off before its first record ends; copy it again")
	} else if err == nil && !first.Get("name").Exists() {
		err = errs.Newf(errs.ErrMalformed, "the database's beginning is cut off; copy it again")
	}
	return first, err
}

// ReadFile answers queries from a standalone or clustered database file,
// which must hold the named database.
func ReadFile(r io.Reader, database string, queries []Query) (*Snapshot, error) {
	if f, ok := r.(*file); ok && f.encoded == nil && f.snapshot.Database == database {
		return f.snapshot, nil // spare a snapshot the trip through JSON
	}
	return (&replay{database: database, queries: queries}).read(r)
}

func (log *replay) read(r io.Reader) (*Snapshot, error) {
	records, database := newRecordReader(r), log.database
	first, err := firstRecord(records)
	if err != nil {
		return nil, err
	}
	if name := first.Get("name").Str; name != database {
		return nil, errs.Newf(errs.ErrWrongSource, "the file holds the database %.40q, not %s", name, database)
	}
	log.strings = newInterner()
	if records.clustered {
		err = log.clustered(first, records)
	} else {
		err = log.standalone(first, records)
	}
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, errTorn):
		return nil, err
	case log.applied == 0:
		// Reading this as an empty database would make every VIP look stale.
		return nil, errs.Newf(errs.ErrMalformed, "the file ends before any data: it is cut off, or its server never ran; copy it again")
	}
	s := log.result()
	if records.dumpFollows {
		s.Notes = append(s.Notes, "a dump that follows "+database+" in its file was passed over; save it as a file of its own")
	}
	s.torn = errors.Is(err, errTorn)
	if s.torn {
		s.Notes = append(s.Notes, "the last record of "+database+" is torn, as in a copy of a live file, and was left out")
	}
	return s, nil
}

// A replay applies a file's transactions to the columns that queries need.
type replay struct {
	database string
	queries  []Query
	possible []Query
	snapshot *Snapshot
	rows     map[string]map[string]Row
	strings  *interner
	applied  int
	// skim is nil unless rows may be passed over.
	skim *skim
	// until, if not 0, is the time in milliseconds after which transactions are left out. ended is set from the first.
	until int64
	ended bool
}

func (log *replay) standalone(schemaRecord gjson.Result, records *recordReader) error {
	log.reset(schemaRecord)
	for {
		transaction, err := records.next()
		if err != nil {
			return err
		}
		if isSchema(transaction) {
			return errs.Newf(errs.ErrMalformed, "record %d begins a second database; save each as a file of its own", records.count)
		}
		if log.endsBefore(transaction) {
			return io.EOF
		}
		log.apply(transaction)
	}
}

// isSchema looks only at the first key, which in a transaction is a table's name or begins with "_".
func isSchema(record gjson.Result) bool {
	for key := range record.ForEach {
		return slices.Contains([]string{"name", "version", "cksum", "tables"}, key.Str)
	}
	return false
}

func (log *replay) clustered(header gjson.Result, records *recordReader) error {
	// A new leader may overwrite entries, so they wait until the log's end.
	type entry struct {
		index int64
		data  gjson.Result
	}
	entries := []entry{{header.Get("prev_index").Int(), header.Get("prev_data")}}
	record, err := records.next()
	for ; err == nil; record, err = records.next() {
		if index := record.Get("index"); index.Exists() {
			for len(entries) > 1 && entries[len(entries)-1].index >= index.Int() {
				entries = entries[:len(entries)-1]
			}
			entries = append(entries, entry{index.Int(), record.Get("data")})
		}
	}
	for _, e := range entries {
		// A schema without data converts the rows in place, which changes
		// nothing that we read.
		newSchema, transaction := two(e.data)
		if log.endsBefore(transaction) {
			break
		}
		if newSchema.IsObject() && (transaction.IsObject() || log.snapshot == nil) {
			log.reset(newSchema)
		}
		if transaction.IsObject() && log.snapshot != nil {
			log.apply(transaction)
		}
	}
	return err
}

func (log *replay) reset(schemaRecord gjson.Result) {
	log.snapshot, log.possible = parseSchema(schemaRecord).plan(log.database, log.queries)
	log.rows = map[string]map[string]Row{}
	for name := range log.snapshot.tables {
		log.rows[name] = map[string]Row{}
	}
	if log.skim != nil {
		log.skim.plan(log.snapshot, log.possible)
	}
}

func (log *replay) apply(transaction gjson.Result) {
	log.applied++
	isDiff := false
	type tableChanges struct {
		name    string
		changes gjson.Result
	}
	changed := make([]tableChanges, 0, 4)
	for name, value := range transaction.ForEach {
		if name.Str == "_is_diff" {
			isDiff = value.Bool()
		} else if name.Str == "_date" {
			log.snapshot.changed = value.Int()
			if log.applied == 1 {
				log.snapshot.begins = value.Int()
			}
		} else if log.rows[name.Str] != nil {
			changed = append(changed, tableChanges{name.Str, value})
		}
	}
	for _, c := range changed {
		t, rows := log.snapshot.tables[c.name], log.rows[c.name]
		for uuid, change := range c.changes.ForEach {
			if !change.IsObject() {
				delete(rows, uuid.Str)
				continue
			}
			row, existed := rows[uuid.Str]
			if !existed && log.skim.passesOver(c.name, uuid.Str, change.Raw) {
				continue
			} else if !existed {
				row = t.newRow(strings.Clone(uuid.Str))
				rows[row.UUID] = row
			}
			log.strings.update(row, change, isDiff && existed)
		}
	}
}

// update writes the columns of a JSON row into row.
func (seen *interner) update(row Row, change gjson.Result, isDiff bool) {
	for name, value := range change.ForEach {
		i := row.table.columnIndex(name.Str)
		if i < 0 {
			continue
		}
		d := seen.datum(value)
		if c := row.table.columns[i]; isDiff && c.many {
			d = applyDiff(row.values[i], d, c.isMap())
		}
		row.values[i] = d
	}
}

// applyDiff toggles each member of diff in old; a map's key with a new value
// is replaced. It edits in place, since a load balancer group of thousands
// gains one member in each transaction.
func applyDiff(old, diff datum, isMap bool) datum {
	if len(old) <= longestShared {
		old = slices.Clone(old) // other rows may have it too
	}
	stride := 1
	if isMap {
		stride = 2
	}
	for i := 0; i+stride <= len(diff); i += stride {
		low, high := 0, len(old)/stride
		for low < high {
			if middle := (low + high) / 2; old[middle*stride] < diff[i] {
				low = middle + 1
			} else {
				high = middle
			}
		}
		switch at, member := low*stride, diff[i:i+stride]; {
		case at+stride > len(old) || old[at] != diff[i]:
			old = slices.Insert(old, at, member...)
		case slices.Equal(old[at:at+stride], member):
			old = slices.Delete(old, at, at+stride)
		default:
			copy(old[at:], member)
		}
	}
	if len(old) == 0 {
		return nil
	}
	return old
}

func (log *replay) result() *Snapshot {
	for _, q := range log.possible {
		t := log.snapshot.tables[q.Table]
		for row := range maps.Values(log.rows[q.Table]) {
			if row.meets(q.Where) {
				t.rows = append(t.rows, row)
			}
		}
	}
	return log.snapshot.finish()
}
