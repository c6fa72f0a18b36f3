package audit

import (
	"iter"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// OVN's registers.
var (
	flagsRegister   = ovnflow.Flags
	inportRegister  = ovnflow.Inport
	outportRegister = ovnflow.Outport
)

// eachAction yields the actions of a list, and of the clones in it.
func eachAction(list openflow.Actions) iter.Seq[openflow.Action] {
	return func(yield func(openflow.Action) bool) {
		for _, action := range list {
			if !yield(action) {
				return
			}
			if clone, ok := action.(openflow.Clone); ok {
				for inner := range eachAction(openflow.Actions(clone)) {
					if !yield(inner) {
						return
					}
				}
			}
		}
	}
}

// sets reports whether f writes value to a field.
func sets(f *openflow.Flow, field *openflow.Field, value uint64) bool {
	for action := range eachAction(f.Actions) {
		if set, ok := action.(*openflow.SetField); ok && set.Field == field && set.Value == openflow.Uint(value) {
			return true
		}
	}
	return false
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

// outputs reports whether f may send the packet out of a port that accept
// takes. A dump can give a port by its name, which then passes.
func outputs(f *openflow.Flow, accept func(ofport uint16) bool) bool {
	for action := range eachAction(f.Actions) {
		switch action := action.(type) {
		case openflow.Output:
			if action.Reserved() || accept(uint16(action)) {
				return true
			}
		case *openflow.SetField, *openflow.Move, openflow.Push, openflow.Pop, openflow.Resubmit, openflow.Clone,
			openflow.Harmless, openflow.UnreadLearn:
		default:
			return true // a bundle, for one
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
