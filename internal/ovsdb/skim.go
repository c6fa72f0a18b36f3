package ovsdb

import (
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
	log := &replay{database: database, queries: queries, skim: &skim{seed: maphash.MakeSeed(), passed: map[uint64]struct{}{}}}
	s, err := log.read(r)
	if err == nil && log.skim.rewritten {
		return nil, ErrRewritten
	}
	return s, err
}

type skim struct {
	// marks has, for each query on a table, texts that its rows must all contain.
	marks map[string][][]string
	seed  maphash.Seed
	// passed has the hashes of the UUIDs of the rows that were passed over.
	passed    map[uint64]struct{}
	rewritten bool
}

func (k *skim) plan(s *Snapshot, queries []Query) {
	k.marks = map[string][][]string{}
	for _, q := range queries {
		var marks []string
		for _, c := range q.Where {
			t := s.tables[q.Table]
			column := t.columns[t.columnIndex(c.Column)]
			if !c.Not && c.Value != "" && isPlain(c.Value) && (c.Key == "" && column.key == "string" || column.value == "string") {
				marks = append(marks, `"`+c.Value+`"`)
			}
		}
		k.marks[q.Table] = append(k.marks[q.Table], marks)
	}
}

// passesOver reports whether a row that is not among those kept can stay out.
func (k *skim) passesOver(table, uuid, row string) bool {
	if k == nil {
		return false
	}
	hash := maphash.String(k.seed, uuid)
	if _, again := k.passed[hash]; again {
		k.rewritten = true
	}
	lacks := func(mark string) bool { return !strings.Contains(row, mark) }
	mayMeet := func(marks []string) bool { return !slices.ContainsFunc(marks, lacks) }
	if slices.ContainsFunc(k.marks[table], mayMeet) || strings.Contains(row, `\u`) || strings.Contains(row, `\/`) {
		return false // those two escapes can spell a plain value
	}
	k.passed[hash] = struct{}{}
	return true
}
