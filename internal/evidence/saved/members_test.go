package saved

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASmallMemberNeedsNoLargeBuffer(t *testing.T) {
	const count = 2000
	all := node("", "c1", "node1")
	for i := range count {
		all[fmt.Sprint("proc/", i)] = "some text\n"
	}
	archive := []byte(all.Tar(t))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := OpenBytes("many.tar", archive)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/count, uint64(64<<10)) // the race detector makes a pool drop some
}
