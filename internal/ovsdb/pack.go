package ovsdb

import (
	"bufio"
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/tidwall/gjson"
)

// A capture must hold all logical flows, and seldom looks at them. Compressed,
// they take a tenth of the room of rows.

// A pack is deflated lines, each of them {"uuid":{"column":value}}.
type pack []byte

func (p pack) each(visit func(uuid, line string) error) error {
	lines := bufio.NewScanner(flate.NewReader(bytes.NewReader(p)))
	lines.Buffer(nil, MaxRecord)
	for lines.Scan() {
		line := lines.Text()
		if err := visit(gjson.Parse(line[1:]).Str, line); err != nil {
			return err
		}
	}
	return lines.Err()
}

type packer struct {
	compressor *flate.Writer
	packed     bytes.Buffer
	line       []byte
}

// packers make one pack for each table. Their writes go to memory, and cannot fail.
type packers map[*table]*packer

func (all packers) add(row Row) {
	p := all[row.table]
	if p == nil {
		p = &packer{}
		p.compressor, _ = flate.NewWriter(&p.packed, flate.BestSpeed) // the level is valid
		all[row.table] = p
	}
	p.line = append(appendKeyedRow(p.line[:0], row), '\n')
	_, _ = p.compressor.Write(p.line)
}

func (all packers) finish() {
	for t, p := range all {
		_ = p.compressor.Close()
		t.packed = append(t.packed, bytes.Clone(p.packed.Bytes()))
	}
}

// eachPacked visits the packed rows that t does not have otherwise, each once.
func (t *table) eachPacked(visit func(line string) error) error {
	seen := map[string]struct{}{}
	for _, p := range t.packed {
		err := p.each(func(uuid, line string) error {
			_, unpacked := slices.BinarySearchFunc(t.rows, Row{UUID: uuid}, compareRows)
			if _, repeated := seen[uuid]; unpacked || repeated {
				return nil
			}
			seen[strings.Clone(uuid)] = struct{}{}
			return visit(line)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Unpacked returns s as it would be if no query had asked to Pack.
func (s *Snapshot) Unpacked() (*Snapshot, error) {
	whole, seen := *s, newInterner()
	whole.tables = maps.Clone(s.tables)
	for name, packed := range s.tables {
		if packed.packed == nil {
			continue
		}
		t := &table{columns: packed.columns, rows: slices.Clone(packed.rows)}
		err := packed.eachPacked(func(line string) error {
			for uuid, columns := range gjson.Parse(line).ForEach {
				row := t.newRow(strings.Clone(uuid.Str))
				seen.update(row, columns, false)
				t.rows = append(t.rows, row)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(t.rows, compareRows)
		whole.tables[name] = t
	}
	return &whole, nil
}
