package plaintext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLineEscapesOnlyWhatIsNotVisible(t *testing.T) {
	for text, want := range map[string]string{
		`démo/"wéb" 日本 \n`: `démo/"wéb" 日本 \n`,
		"a\nb\tc":          `a\nb\tc`,
		"\x1b[2J\u009b":    `\x1b[2J\u009b`,
		"\u202e\xff":       `\u202e\ufffd`,
	} {
		assert.Equal(t, want, Line(text))
	}
}

func TestCount(t *testing.T) {
	assert.Equal(t, []string{"0 VIPs", "1 VIP", "2 VIPs"}, []string{Count(0, "VIP"), Count(1, "VIP"), Count(2, "VIP")})
}

func TestListNeverFoldsASingleItem(t *testing.T) {
	assert.Equal(t, "a, b, c", List([]string{"a", "b", "c"}, 2))
	assert.Equal(t, "a, b and 2 more", List([]string{"a", "b", "c", "d"}, 2))
}

func TestPaintEscapesWithOrWithoutColor(t *testing.T) {
	assert.Equal(t, "\x1b[1;31m\\x1b\x1b[0m", Red.Paint(true, "\x1b"))
	assert.Equal(t, `\x1b`, Red.Paint(false, "\x1b"))
	assert.Equal(t, `\x1b`, Plain.Paint(true, "\x1b"))
}
