package ovsdb

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func flowsLog(t *testing.T, transactions ...string) *bytes.Buffer {
	t.Helper()
	const schema = `{"name":"db","tables":{"Flow":{"columns":{"match":{"type":"string"},"priority":{"type":"integer"},` +
		`"ports":{"type":{"key":"string","min":0,"max":"unlimited"}}}}}}`
	var file bytes.Buffer
	for _, record := range append([]string{schema}, transactions...) {
		require.NoError(t, writeRecord(&file, []byte(record)))
	}
	return &file
}

func flowsFile(t *testing.T, queries []Query, transactions ...string) *Snapshot {
	t.Helper()
	s, err := ReadFile(flowsLog(t, transactions...), "db", queries)
	require.NoError(t, err)
	return s
}

func TestRowsThatShareASetChangeApart(t *testing.T) {
	s := flowsFile(t, []Query{{Table: "Flow", Columns: []string{"ports"}}},
		`{"Flow":{"a":{"ports":["set",["p","q"]]},"b":{"ports":["set",["p","q"]]}}}`, `{"_is_diff":true,"Flow":{"a":{"ports":"p"}}}`)
	assert.Equal(t, []string{"q"}, s.ByUUID("Flow")["a"].Strings("ports"))
	assert.Equal(t, []string{"p", "q"}, s.ByUUID("Flow")["b"].Strings("ports"))
}

func TestWithKeepsTheRowsOfBoth(t *testing.T) {
	earlier := flowsFile(t, []Query{{Table: "Flow", Columns: []string{"match"}}}, `{"Flow":{"a":{"match":"old"},"c":{"match":"ip"}}}`)
	later := flowsFile(t, []Query{{Table: "Flow", Columns: []string{"priority"}}}, `{"Flow":{"a":{"priority":1},"b":{"priority":2}}}`)
	var file bytes.Buffer
	require.NoError(t, earlier.With(later).WriteFile(&file))
	both, err := ReadFile(&file, "db", []Query{{Table: "Flow", Columns: []string{"match", "priority"}}})
	require.NoError(t, err)
	var got []string
	for _, row := range both.Rows("Flow") {
		got = append(got, row.UUID+":"+row.String("match")+":"+row.String("priority"))
	}
	assert.Equal(t, []string{"a:old:1", "b::2", "c:ip:0"}, got)
	assert.Len(t, earlier.Rows("Flow"), 2)
}

func TestServerIsSparedRepeatsAndLongTransactions(t *testing.T) {
	scan := Query{Table: "Flow", Where: []Condition{{Column: "match", Value: "1"}}, Bulk: true}
	whole, other := Query{Table: "Flow"}, Query{Table: "Other"}
	assert.Equal(t, []Query{whole, other}, withoutRepeats([]Query{scan, whole, other, whole}))

	var sizes []int
	for _, batch := range transactions(append([]Query{other}, slices.Repeat([]Query{scan}, 40)...)) {
		sizes = append(sizes, len(batch))
	}
	assert.Equal(t, []int{17, 16, 8}, sizes)
}
