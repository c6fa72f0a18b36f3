package ovsdb

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// Identify reads a file's first record. It returns the database's name and,
// for a raft log, the id that all members of its cluster share.
func Identify(r io.Reader) (database, cluster string, err error) {
	_, first, err := firstRecord(newRecordReader(r))
	return string(unquote(first["name"])), string(unquote(first["cluster_id"])), err
}

// firstRecord returns a standalone file's schema or a raft log's header, and its members.
func firstRecord(records *recordReader) (text []byte, members map[string]jsontext.Value, err error) {
	text, err = records.next()
	members = fields(text)
	if errors.Is(err, io.EOF) || errors.Is(err, errTorn) {
		err = errs.Newf(errs.ErrMalformed, "the file is cut off before its first record ends; copy it again")
	} else if err == nil && members["name"] == nil {
		err = errs.Newf(errs.ErrMalformed, "the database's beginning is cut off; copy it again")
	}
	return text, members, err
}

// ReadFile answers queries from a standalone or clustered database file,
// which must hold the named database.
func ReadFile(r io.Reader, database string, queries []Query) (*Snapshot, error) {
	return (&replay{database: database, queries: queries}).read(r)
}

func (log *replay) read(r io.Reader) (*Snapshot, error) {
	records, database := newRecordReader(r), log.database
	text, first, err := firstRecord(records)
	if err != nil {
		return nil, err
	}
	if name := string(unquote(first["name"])); name != database {
		return nil, errs.Newf(errs.ErrWrongSource, "the file holds the database %.40q, not %s", name, database)
	}
	log.strings = newInterner()
	if records.clustered {
		err = log.clustered(first, records)
	} else {
		err = log.standalone(text, records)
	}
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, errTorn):
		return nil, err
	case log.applied == 0:
		// Reading this as an empty database would make every VIP look stale.
		return nil, errs.Newf(errs.ErrMalformed,
			"the file ends before any data: it is cut off, or its server never ran; copy it again")
	}
	s := log.result()
	if records.dumpFollows {
		s.Notes = append(s.Notes,
			"a dump that follows "+database+" in its file was passed over; save it as a file of its own")
	}
	s.torn = errors.Is(err, errTorn)
	if s.torn {
		s.Notes = append(s.Notes,
			"the last record of "+database+" is torn, as in a copy of a live file, and was left out")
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
	// in is over a record, and row over one that is being skimmed.
	in, row scanner
	// journal is nil unless changes are noted.
	journal *Journal
	// skim is nil unless rows may be passed over.
	skim *skim
	// until, if not 0, is the time in milliseconds after which transactions are left out. ended is set from the first.
	until int64
	ended bool
}

func (log *replay) standalone(schemaRecord []byte, records *recordReader) error {
	log.reset(schemaRecord)
	for {
		transaction, err := records.next()
		switch {
		case err != nil:
			return err
		case isSchema(transaction):
			return errs.Newf(errs.ErrMalformed,
				"record %d begins a second database; save each as a file of its own", records.count)
		case log.endsBefore(transaction):
			return io.EOF
		}
		log.in.over(transaction)
		if log.apply(transaction); log.in.err != nil {
			return records.damaged("it is not JSON")
		}
	}
}

// isSchema looks only at the first key, which in a transaction is a table's name or begins with "_".
func isSchema(record []byte) bool {
	begins := func(text string) bool { return bytes.HasPrefix(record, []byte(text)) }
	return slices.ContainsFunc([]string{`{"name"`, `{"version"`, `{"cksum"`, `{"tables"`}, begins)
}

func (log *replay) clustered(header map[string]jsontext.Value, records *recordReader) error {
	// A new leader may overwrite entries, so they wait until the log's end.
	type entry struct {
		index int64
		data  jsontext.Value // [schema or null, transaction or null]
	}
	entries := []entry{{integer(header["prev_index"]), header["prev_data"]}}
	record, err := records.next()
	for ; err == nil; record, err = records.next() {
		if members := fields(record); members["index"] != nil {
			e := entry{integer(members["index"]), members["data"]}
			for len(entries) > 1 && entries[len(entries)-1].index >= e.index {
				entries = entries[:len(entries)-1]
			}
			entries = append(entries, e)
		}
	}
	for _, e := range entries {
		if log.endsBefore(e.data) {
			break
		}
		log.in.over(e.data).enter('[')
		newSchema := log.in.value()
		hasData := log.in.next() == '{'
		// A later schema without data converts the rows in place, which changes nothing that we read.
		startsAnew := hasData || log.snapshot == nil
		if startsAnew && newSchema.Kind() == '{' {
			log.reset(newSchema)
		}
		if hasData && log.snapshot != nil {
			log.apply(e.data)
		}
	}
	return err
}

func (log *replay) reset(schemaRecord []byte) {
	log.snapshot, log.possible = parseSchema(schemaRecord).plan(log.database, log.queries)
	log.rows = map[string]map[string]Row{}
	for name := range log.snapshot.tables {
		log.rows[name] = map[string]Row{}
	}
	if log.skim != nil {
		log.skim.plan(log.snapshot, log.possible)
	}
}

// apply reads the transaction that log.in has come to, which lies within text.
func (log *replay) apply(text []byte) {
	log.applied++
	isDiff := bytes.Contains(text, []byte(`"_is_diff":true`)) // it may come after the rows
	for name := range log.in.members {
		switch {
		case log.rows[string(name)] != nil:
			log.applyToTable(string(name), isDiff)
		case log.journal.follows(string(name)):
			table := string(name)
			for uuid := range log.in.members {
				log.journal.touch(table, uuid, log.in.next() != '{')
				log.in.value()
			}
		case string(name) == "_date":
			log.snapshot.changed = integer(log.in.value())
		default:
			log.in.value()
		}
	}
	if log.applied == 1 {
		log.snapshot.begins = log.snapshot.changed
	}
	if log.journal != nil {
		log.journal.commit(text, log.snapshot.changed, log.applied == 1)
	}
}

func (log *replay) applyToTable(name string, isDiff bool) {
	t, rows := log.snapshot.tables[name], log.rows[name]
	followed := log.journal.follows(name)
	for uuid := range log.in.members {
		in := &log.in
		if followed {
			log.journal.touch(name, uuid, in.next() != '{')
		}
		if in.next() != '{' {
			in.value()
			delete(rows, string(uuid))
			continue
		}
		row, existed := rows[string(uuid)]
		if !existed && log.skim != nil {
			text := in.value()
			if log.skim.passesOver(name, uuid, text) {
				continue
			}
			in = log.row.over(text)
		}
		if !existed {
			row = t.newRow(string(uuid))
			rows[row.UUID] = row
		}
		log.strings.update(&row, in, isDiff && existed)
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
		place := sort.Search(len(old)/stride, func(k int) bool { return old[k*stride] >= diff[i] })
		switch at, member := place*stride, diff[i:i+stride]; {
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
		for _, row := range log.rows[q.Table] {
			if row.Meets(q.Where) {
				t.rows = append(t.rows, row)
			}
		}
	}
	return log.snapshot.finish()
}
