package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// written returns the values that some flows write to a field of up to 64 bits.
func written(field *openflow.Field, flows ...*openflow.Flow) (values []uint64) {
	for _, f := range flows {
		for _, action := range f.Actions.All() {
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

func savesInPort(f *openflow.Flow) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		push, ok := action.(openflow.Push)
		return ok && push.Field == openflow.InPort
	})
}

// exits returns the OpenFlow ports that some flows send packets out of. One that a dump gives by name is anyPort.
func exits(flows ...*openflow.Flow) (ofports []uint16) {
	for _, f := range flows {
		for _, action := range f.Actions.All() {
			switch action := action.(type) {
			case openflow.Output:
				ofports = append(ofports, uint16(action))
			case *openflow.Failover:
				ofports = append(ofports, action.Ports...)
			case openflow.OutputNamed:
				ofports = append(ofports, anyPort)
			}
		}
	}
	return ofports
}

// mayShare reports whether two lists of OpenFlow ports may have one in common.
func mayShare(a, b []uint16) bool {
	if slices.Contains(a, anyPort) || slices.Contains(b, anyPort) {
		return len(a) > 0 && len(b) > 0
	}
	return slices.ContainsFunc(a, func(ofport uint16) bool { return slices.Contains(b, ofport) })
}

// nextTable returns the last table in which f has its packets looked up.
func nextTable(f *openflow.Flow) (table uint8, ok bool) {
	for _, action := range f.Actions.All() {
		switch action := action.(type) {
		case openflow.Resubmit:
			table, ok = uint8(action), true
		case openflow.GotoTable:
			table, ok = uint8(action), true
		case *openflow.CT:
			if action.Table != openflow.NoTable {
				table, ok = action.Table, true
			}
		}
	}
	return table, ok
}

// staysInOVN reports whether f hands its packets to another table or to a group.
func staysInOVN(f *openflow.Flow) bool {
	_, continues := nextTable(f)
	return continues || openflow.Has[openflow.ToGroup](f)
}

// forwards reports whether f's packets go anywhere but to the controller.
func forwards(f *openflow.Flow) bool {
	return staysInOVN(f) || len(exits(f)) > 0 || openflow.Has[openflow.Normal](f)
}

// uninterpreted returns an action of some flows that may send a packet anywhere, or "".
func uninterpreted(flows ...*openflow.Flow) string {
	for _, f := range flows {
		for _, action := range f.Actions.All() {
			switch action.(type) {
			case openflow.Opaque, openflow.OutputRegister:
				return action.String()
			}
		}
	}
	return ""
}

// setsBits reports whether f writes these bits, under any name of their register.
func setsBits(f *openflow.Flow, bits openflow.Pattern) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		set, ok := action.(*openflow.SetField)
		return ok && bits.Contains(openflow.NewPattern(set.Field.All(), set.Value, set.Mask))
	})
}
