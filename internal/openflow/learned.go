package openflow

import "slices"

// A learned is a flow that a learn action added for a connection under way, such as
// the one that tells a hairpin's reply. Its specs have their values filled in.
type learned struct {
	bridge   *Bridge
	table    uint8
	priority uint16
	specs    []LearnSpec
}

func (t *Trip) learn(a *Learn) {
	flow := learned{bridge: t.Bridge, table: a.Table, priority: a.Priority, specs: make([]LearnSpec, len(a.Specs))}
	for i, spec := range a.Specs {
		flow.specs[i] = *spec
		if spec.From.Field != nil {
			flow.specs[i].Value, _ = t.machine.Packet.Get(spec.From)
		}
	}
	t.learned = append(t.learned, flow)
}

// learnedFor returns the learned flow that wins in a table over an installed one, or nil.
func (t *Trip) learnedFor(table uint8, installed *Flow) *learned {
	differs := func(spec LearnSpec) bool { return !spec.Load && t.machine.Packet.value.get(spec.To) != spec.Value }
	for i := range t.learned {
		flow := &t.learned[i]
		outranked := installed != nil && installed.Priority > flow.priority
		if flow.table == table && flow.bridge == t.Bridge && !outranked && !slices.ContainsFunc(flow.specs, differs) {
			return flow
		}
	}
	return nil
}

func (flow *learned) apply(p *Packet) {
	for _, spec := range flow.specs {
		if spec.Load {
			p.Set(spec.To, spec.Value)
		}
	}
}
