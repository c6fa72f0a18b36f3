package ovsdb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyGivesWhatTheQueriesWouldHave(t *testing.T) {
	all := flowsFile(t, []Query{{Table: "Flow", Columns: []string{"match"}}}, `{"Flow":{"a":{"match":"1"},"b":{"match":"ip"}}}`)
	some := all.Only([]Query{{Table: "Flow", Where: []Condition{{Column: "match", Value: "ip"}}}})
	assert.Equal(t, all.Rows("Flow")[1:], some.Rows("Flow"))
	assert.Len(t, all.Rows("Flow"), 2)
	assert.False(t, all.Only(nil).Has("Flow"))
}
