package openflow

// A clause's flow has 16 bytes for each conjunction that it is part of. Near 64 KiB it can still be installed, but
// no longer fits in a reply: Open vSwitch then counts it, and leaves it out of every dump. These bounds allow for
// a match of any length.
const fewestUndumped, mostInstalled = 4050, 4095

// TooLargeToDump reports whether a flow with this many conjunctions may be installed and yet in no dump.
func TooLargeToDump(conjunctions int) bool {
	return fewestUndumped <= conjunctions && conjunctions <= mostInstalled
}

// MayHideFlows reports whether a table has enough conjunctions for a flow that is [TooLargeToDump].
func (b *Bridge) MayHideFlows(table uint8) bool {
	conjunctions := 0
	for _, f := range b.Tables[table] {
		if _, ok := f.Match.Exact(conjID.All()); ok {
			conjunctions++
		}
	}
	return conjunctions >= fewestUndumped
}
