package expect

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOctaviasMembers(t *testing.T) {
	for text, want := range map[string]string{
		"member_a_10.0.0.1:80_subnet": "10.0.0.1:80",
		"member_a_10.0.0.1:80":        "10.0.0.1:80",
		"member_a_fd00::1:8080_":      "[fd00::1]:8080",
		"member_a_10.0.0.1_subnet":    "",
		"member_a_10.0.0.1:65536":     "",
		"pool_a_10.0.0.1:80":          "",
		"member_a":                    "",
	} {
		m, ok := parseMember(text)
		if assert.Equal(t, want != "", ok, text) && ok {
			assert.Equal(t, want, m.Addr.String())
			assert.Equal(t, "a", m.ID)
		}
	}
}

func FuzzOctaviasMembers(f *testing.F) {
	f.Add("member_a_fd00::1:8080_subnet")
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parseMember(text); ok {
			assert.True(t, m.Addr.IsValid())
		}
	})
}
