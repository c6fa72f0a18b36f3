package networks

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// confirm looks for a disagreement again, with more care, and returns the smallest network that has one of
// its class. It starts daemons of its own, since an earlier network may really have left a flow behind.
func confirm(t *testing.T, n network, d disagreement) (small network, v *verdict) {
	l := startLab(t, n.layout)
	if d.kind == detour { // which is false unless connections fail once no other datapath has the VIP
		n.balancers, d.kind = slices.Clone(n.balancers), falseError
		for i, b := range n.balancers {
			if b.key() == d.vip {
				n.balancers[i].on = []string{d.datapath}
			}
		}
	}
	repeat := func(n network, c care) *verdict {
		c.twice = d.kind == falseError // an error may be about the packets after the first
		verdicts, err := judge(t.Context(), l.try(n, c, t.TempDir()))
		require.NoError(t, err, "%s", n)
		for _, v := range verdicts {
			alike := func(other disagreement) bool { return other.kind == d.kind && other.class == d.class }
			if slices.ContainsFunc(v.disagreements, alike) {
				return v
			}
		}
		return nil
	}
	if v = repeat(n, carefully); v == nil {
		return n, nil
	}
	small = shrink(n, func(smaller network) bool { return !outOfTime(t) && repeat(smaller, quickly) != nil })
	if smaller := repeat(small, carefully); smaller != nil {
		return small, smaller
	}
	return n, v // a quick trial misled
}
