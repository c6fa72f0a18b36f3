package ovsdb

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"strings"
)

// ErrRewritten is for a file that SkimFile cannot answer from, and ReadFile can.
var ErrRewritten = errors.New("a row that was passed over changes later")

// SkimFile is ReadFile for a file that has each row once, as those of WriteFile
// do. It neither parses nor keeps the rows that plainly meet no query.
func SkimFile(r io.Reader, database string, queries []Query) (*Snapshot, error) {
	log := &replay{database: database, queries: queries}
	log.skim = &skim{seed: maphash.MakeSeed(), passed: map[uint64]struct{}{}}
	s, err := log.read(r)
	if err == nil && log.skim.rewritten {
		return nil, ErrRewritten
	}
	return s, err
}

type skim struct {
	// marks has, for each query on a table, texts that its rows must all contain.
	marks map[string][][][]byte
	seed  maphash.Seed
	// passed has the hashes of the UUIDs of the rows that were passed over.
	passed    map[uint64]struct{}
	rewritten bool
}

func (k *skim) plan(s *Snapshot, queries []Query) {
	k.marks = map[string][][][]byte{}
	for _, q := range queries {
		var marks [][]byte
		for _, c := range q.Where {
			t := s.tables[q.Table]
			column := t.columns[t.columnIndex(c.Column)]
			isText := column.value == "string"
			if c.Key == "" && column.key == "string" {
				isText = true
			}
			if isText && !c.Not && c.Value != "" && isPlain(c.Value) {
				marks = append(marks, []byte(`"`+c.Value+`"`))
			}
		}
		k.marks[q.Table] = append(k.marks[q.Table], marks)
	}
}

// passesOver reports whether a row that is not among those kept can stay out.
func (k *skim) passesOver(table string, uuid, row []byte) bool {
	hash := maphash.Bytes(k.seed, uuid)
	if _, again := k.passed[hash]; again {
		k.rewritten = true
	}
	lacks := func(mark []byte) bool { return !bytes.Contains(row, mark) }
	mayMeet := func(marks [][]byte) bool { return !slices.ContainsFunc(marks, lacks) }
	if slices.ContainsFunc(k.marks[table], mayMeet) || !lacks([]byte(`\u`)) || !lacks([]byte(`\/`)) {
		return false // those two escapes can spell a plain value
	}
	k.passed[hash] = struct{}{}
	return true
}

// isPlain reports whether s stands for itself in JSON.
func isPlain(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
}
