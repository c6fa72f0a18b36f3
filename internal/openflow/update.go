package openflow

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A FlowID is what tells a flow from all others on its bridge: its table,
// priority and match.
type FlowID string

// ID returns the same for a flow and its replacement, whoever read them.
func (f *Flow) ID() FlowID { return FlowID(f.appendID(nil)) }

func (f *Flow) appendID(id []byte) []byte {
	shape := f.Match.shape
	id = binary.LittleEndian.AppendUint16(append(id, f.Table, uint8(len(shape.words))), f.Priority)
	for i, word := range shape.words {
		id = binary.LittleEndian.AppendUint64(append(id, word), shape.mask[word])
		id = binary.LittleEndian.AppendUint64(id, f.Match.values[i])
	}
	return append(id, shape.opaque...)
}

// An Update adds or replaces a flow, or removes it.
type Update struct {
	Flow    *Flow
	Removed bool
}

// With returns a bridge that has the updates, and the flows of b that they
// replace or remove. It leaves b as it is, and shares the tables that stay the
// same. It must not run beside a lookup in b.
func (b *Bridge) With(updates map[FlowID]Update) (next *Bridge, gone []*Flow) {
	next = &Bridge{Tables: b.Tables, Groups: maps.Clone(b.Groups), Whole: b.Whole}
	var changed [len(b.Tables)]bool
	for _, u := range updates {
		changed[u.Flow.Table] = true
	}
	var id []byte
	for table, flows := range &b.Tables {
		if !changed[table] {
			if built := b.indexes[table].index; built != nil {
				next.indexes[table].once.Do(func() { next.indexes[table].index = built })
			}
			continue
		}
		next.Tables[table] = slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool {
			id = f.appendID(id[:0])
			_, updated := updates[FlowID(id)]
			if updated {
				gone = append(gone, f)
			}
			return updated
		})
	}
	for _, u := range updates {
		if !u.Removed {
			next.Add(u.Flow)
		}
	}
	return next, gone
}
