package cluster

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachNodeHasPartnersOnceInAnyOrder(t *testing.T) {
	for count, want := range map[int]map[int]int{
		1: {0: 1}, 2: {0: 2}, 3: {0: 3}, 4: {0: 2, 2: 2}, 7: {0: 2, 2: 2, 4: 3},
	} {
		p, sizes := newPartners(count), map[int]int{}
		for _, node := range rand.Perm(count) {
			if first, passes := p.complete(node, nil); passes != nil {
				sizes[first] += len(passes)
			}
		}
		assert.Equal(t, want, sizes, "%d nodes", count)
		assert.Empty(t, p.waiting, "no sample is kept")
	}
}
