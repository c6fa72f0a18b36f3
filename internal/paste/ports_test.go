package paste

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPortNamesBecomeNumbers(t *testing.T) {
	numbers := NewPortNumbers(map[string]uint16{"pod0": 1, "ovn-far-0": 2, "patch-br-int-to-uplink": 3, "patch-to-the-same-a": 4, "patch-to-the-same-b": 5})
	for named, want := range map[string]string{
		`in_port=pod0 actions=output:"ovn-far-0"`:                               `in_port=1 actions=output:2`,
		`in_port="patch-br-int-to",dl_vlan=7 actions=output:9`:                  `in_port=3,dl_vlan=7 actions=output:9`,
		`actions=bundle(eth_src,0,active_backup,ofport,members:"ovn-far-0",17)`: `actions=bundle(eth_src,0,active_backup,ofport,members:2,17)`,
		`in_port=gone actions=output:"patch-to-the-sa"`:                         `in_port=gone actions=output:"patch-to-the-sa"`,
	} {
		assert.Equal(t, want, numbers.replace(named))
	}
}
