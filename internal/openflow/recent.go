package openflow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ptr"
)

// Recent lets a reader share the parts of actions that it has made lately. Most
// of a bridge's are the same few, in lists that differ only in an address.
// Unlike a map, it does not grow with the parts that come once.
type Recent struct {
	setFields [64]*SetField
	specs     [64]*LearnSpec
	options   []*CTOptions // the latest last
}

func shared[T comparable](recent *[64]*T, hash uint64, value T) *T {
	slot := &recent[hash%uint64(len(recent))]
	if *slot == nil || **slot != value {
		*slot = ptr.To(value)
	}
	return *slot
}

// SetField returns one that equals a.
func (r *Recent) SetField(a SetField) *SetField {
	return shared(&r.setFields, mix(mix(uint64(a.Field.offset), a.Value.Hi^a.Value.Lo), a.Mask.Hi^a.Mask.Lo), a)
}

// LearnSpecs returns ones that equal specs.
func (r *Recent) LearnSpecs(specs []LearnSpec) []*LearnSpec {
	list := make([]*LearnSpec, len(specs))
	for i, s := range specs {
		list[i] = shared(&r.specs, mix(uint64(s.To.start()), s.Value.Hi^s.Value.Lo), s)
	}
	return list
}

// CT returns the action.
func (r *Recent) CT(to netip.AddrPort, o CTOptions) *CT {
	const most = 16
	for _, known := range slices.Backward(r.options) {
		if known.equal(&o) {
			return &CT{to, known}
		}
	}
	r.options = append(r.options[max(0, len(r.options)+1-most):], ptr.To(o))
	return &CT{to, r.options[len(r.options)-1]}
}

// equal takes lists of actions for equal only if they are shared.
func (o *CTOptions) equal(p *CTOptions) bool {
	sameExec := len(o.Exec) == len(p.Exec)
	if sameExec && len(o.Exec) > 0 {
		sameExec = &o.Exec[0] == &p.Exec[0]
	}
	return sameExec && o.Zone == p.Zone && o.FixedZone == p.FixedZone && o.Table == p.Table && o.NAT == p.NAT &&
		o.Commit == p.Commit && o.Force == p.Force && o.LastPort == p.LastPort && o.Random == p.Random
}
