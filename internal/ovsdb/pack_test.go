package ovsdb

import (
	"bufio"
	"bytes"
	"io"
	"strings"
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

func TestPackedRowsComeBackOnceEach(t *testing.T) {
	const a, b, c = `{"_uuid":["uuid","a"],"match":"1"}`, `{"_uuid":["uuid","b"],"match":"x\n\"y\""}`, `{"_uuid":["uuid","c"],"match":"ip"}`
	plain := Query{Table: "Flow", Columns: []string{"match"}, Where: []Condition{{Column: "match", Value: "1"}}}
	packed := plain
	packed.Pack = true
	s, queries := schema{"Flow": {"match": {name: "match", key: "string"}}}.plan("db", []Query{plain, packed, packed})
	reply := `{"result":[{"rows":[` + a + `]},{"rows":[` + c + `,` + a + `]},{"rows":[` + b + `,` + c + `]}]}`
	require.NoError(t, s.readReply(bufio.NewReader(strings.NewReader(reply)), io.Discard, queries))
	s.finish()

	all := []string{"a:1", "b:x\n\"y\"", "c:ip"}
	unpacked, err := s.Unpacked()
	require.NoError(t, err)
	assert.Equal(t, all, matchesOf(unpacked))
	assert.Equal(t, all[:1], matchesOf(s))

	var file bytes.Buffer
	require.NoError(t, s.With(s).WriteFile(&file))
	assert.Equal(t, len(all), strings.Count(file.String(), `{"Flow":{"`)-1, "one record for each row, and the schema")
	written, err := ReadFile(&file, "db", []Query{{Table: "Flow", Columns: []string{"match"}}})
	require.NoError(t, err)
	assert.Equal(t, all, matchesOf(written))
}
