package ovsdb

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func matchesOf(s *Snapshot) (matches []string) {
	for _, row := range s.Rows("Flow") {
		matches = append(matches, row.UUID+":"+row.String("match"))
	}
	return matches
}

func TestSkimmingSelectsTheSameRows(t *testing.T) {
	const rows = `{"Flow":{"a":{"match":"1"},"b":{"match":"ip"},"c":{"match":"\u0031"},"d":{"match":"ip","ports":"1"},"e":{"priority":1}}}`
	for want, where := range map[int]Condition{
		2: {Column: "match", Value: "1"}, 3: {Column: "match", Value: "1", Not: true}, 1: {Column: "priority", Value: "1"},
	} {
		queries := []Query{{Table: "Flow", Columns: []string{"match", "priority"}, Where: []Condition{where}}}
		skimmed, err := SkimFile(flowsLog(t, rows), "db", queries)
		require.NoError(t, err)
		assert.Len(t, skimmed.Rows("Flow"), want)
		assert.Equal(t, matchesOf(flowsFile(t, queries, rows)), matchesOf(skimmed))
	}
}

func TestSkimmingRefusesARowThatChanges(t *testing.T) {
	queries := []Query{{Table: "Flow", Columns: []string{"match", "priority"}, Where: []Condition{{Column: "match", Value: "1"}}}}
	_, err := SkimFile(flowsLog(t, `{"Flow":{"a":{"match":"ip","priority":5}}}`, `{"Flow":{"a":{"match":"1"}}}`), "db", queries)
	require.ErrorIs(t, err, ErrRewritten)
}
