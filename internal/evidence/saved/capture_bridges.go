package saved

import (
	"maps"
	"path"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A dumpState is what was known of a bridge's dump, and its text cannot say.
type dumpState struct {
	Whole     bool     `json:"whole"`
	Headed    bool     `json:"headed,omitempty"`
	Garbled   bool     `json:"garbled,omitempty"`
	Sorted    bool     `json:"sorted,omitempty"`
	Apart     bool     `json:"groups_apart,omitempty"`
	Damage    []string `json:"damage,omitempty"`
	CutGroups []uint32 `json:"cut_groups,omitempty"`
}

func stateOf(b *openflow.Bridge) dumpState {
	state := dumpState{Whole: b.Whole, Headed: b.Headed, Garbled: b.Garbled, Damage: b.Damage}
	state.Sorted, state.Apart = b.Sorted, b.GroupsApart
	for _, id := range slices.Sorted(maps.Keys(b.Groups)) {
		if b.Groups[id].MaybeCut {
			state.CutGroups = append(state.CutGroups, id)
		}
	}
	return state
}

// A capturedDump is a file that a bridge was read from, which may be nil, and its name in the capture.
type capturedDump struct {
	*member
	file string
}

// restoreBridges vouches only for the dumps that are as they were written.
func (m *manifest) restoreBridges(e *evidence.Evidence, files *chosenFiles) {
	s := files.chosen
	restore := func(b *openflow.Bridge, state dumpState, flows, groups capturedDump) {
		changed := func(dump capturedDump) bool { return dump.member != nil && dump.sum != m.SHA256[dump.file] }
		for _, dump := range []capturedDump{flows, groups} {
			if changed(dump) && path.Dir(dump.name) == path.Dir(path.Join(s.folder(), dump.file)) {
				e.Notes = append(e.Notes, path.Base(dump.name)+" was changed after it was captured")
			}
		}
		if flows.member != nil && !changed(flows) {
			b.Whole, b.Headed = state.Whole, state.Headed
			b.Sorted, b.GroupsApart = state.Sorted, state.Apart || changed(groups)
			b.Garbled, b.Damage = state.Garbled, append(b.Damage, state.Damage...)
		}
		if changed(groups) {
			b.Whole = false // the two were not read together
		}
		for _, id := range state.CutGroups {
			if g := b.Groups[id]; g != nil {
				g.MaybeCut = true
			}
		}
	}

	e.UnreadBridges = m.UnreadBridges
	for name, bridge := range e.GatewayBridges() {
		flows, groups, _ := files.node.chooseGatewayDumps(name) // the bridge's Damage has any error
		flowFile, groupFile := part.GatewayFiles(name)
		restore(bridge, m.Gateways[name], capturedDump{flows, flowFile}, capturedDump{groups, groupFile})
	}
	if e.Bridge != nil {
		delete(e.Bridges, e.BridgeName)
		e.BridgeName = m.Bridge
		e.AddBridge(m.Bridge, e.Bridge)
		restore(e.Bridge, m.dumpState,
			capturedDump{s[part.Flows], "flows.txt"}, capturedDump{s[part.Groups], "groups.txt"})
	}
}
