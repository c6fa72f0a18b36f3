package recent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReadIsSharedForAShortTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Value[string]
		get := func(terms Terms, takes time.Duration, own string) string {
			value, err := v.Get(t.Context(), terms, func() (string, error) {
				time.Sleep(takes)
				return own, nil
			})
			require.NoError(t, err)
			return value
		}
		go get(Terms{}, time.Minute, "slow")
		synctest.Wait()
		assert.Equal(t, "own", get(Terms{Patience: time.Second}, 0, "own"), "it gave up waiting")
		assert.Equal(t, "slow", get(Terms{}, 0, "own"))
		time.Sleep(Lifetime)
		assert.Equal(t, "new", get(Terms{}, 0, "new"))
		assert.Equal(t, "other", get(Terms{Server: "b"}, 0, "other"))
	})
}
