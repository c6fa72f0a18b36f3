package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// allActions returns the actions of a list, and after them those of the clones in it.
func allActions(list openflow.Actions) openflow.Actions {
	all := slices.Clip(list)
	for _, action := range list {
		if clone, ok := action.(openflow.Clone); ok {
			all = append(all, allActions(openflow.Actions(clone))...)
		}
	}
	return all
}

// written returns the values that some flows write to a field of up to 64 bits.
func written(field *openflow.Field, flows ...*openflow.Flow) (values []uint64) {
	for _, f := range flows {
		for _, action := range allActions(f.Actions) {
			if set, ok := action.(*openflow.SetField); ok && set.Field == field {
				values = append(values, set.Value.Lo)
			}
		}
	}
	return values
}

func sets(f *openflow.Flow, field *openflow.Field, value uint64) bool {
	return slices.Contains(written(field, f), value)
}

// matches reports whether f is for just this value of a field.
func matches(f *openflow.Flow, field *openflow.Field, value uint64) bool {
	have, exact := f.Match.Exact(field.All())
	return exact && have == openflow.Uint(value)
}

// nextTable returns the table of f's last resubmit.
func nextTable(f *openflow.Flow) (table uint8, ok bool) {
	for _, action := range f.Actions {
		if resubmit, is := action.(openflow.Resubmit); is {
			table, ok = uint8(resubmit), true
		}
	}
	return table, ok
}

func savesInPort(f *openflow.Flow) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		push, ok := action.(openflow.Push)
		return ok && push.Field == openflow.InPort
	})
}

// outputs reports whether f may send the packet out of a port that accept takes. An action whose port is not known,
// such as a bundle or an output by name, may.
func outputs(f *openflow.Flow, accept func(ofport uint16) bool) bool {
	for _, action := range allActions(f.Actions) {
		switch action := action.(type) {
		case openflow.Output:
			if action.Reserved() || accept(uint16(action)) {
				return true
			}
		case *openflow.SetField, *openflow.Move, openflow.Push, openflow.Pop, openflow.Resubmit, openflow.Clone,
			openflow.Harmless, openflow.UnreadLearn:
		default:
			return true
		}
	}
	return false
}

// setsBits reports whether f writes these bits, under any name of their register.
func setsBits(f *openflow.Flow, bits openflow.Pattern) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		set, ok := action.(*openflow.SetField)
		return ok && bits.Contains(openflow.NewPattern(set.Field.All(), set.Value, set.Mask))
	})
}
