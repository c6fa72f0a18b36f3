package plaintext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDistance(t *testing.T) {
	for pair, want := range map[[2]string]int{
		{"", ""}: 0, {"", "web"}: 3, {"web", "web"}: 0, {"web", "wbe"}: 2,
		{"kitten", "sitting"}: 3, {"demo/web", "demo/webs"}: 1, {"café", "cafe"}: 1,
	} {
		assert.Equal(t, want, Distance(pair[0], pair[1]), pair)
		assert.Equal(t, want, Distance(pair[1], pair[0]), pair)
	}
}
