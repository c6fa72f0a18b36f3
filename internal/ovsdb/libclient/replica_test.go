package libclient

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/ovn-org/libovsdb/model"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

func TestReplicaSaysWhatChanged(t *testing.T) {
	const schema = `{"name":"db","tables":{"Port":{"indexes":[["key"]],"columns":{
		"key":{"type":"integer"}, "type":{"type":"string"}, "up":{"type":{"key":"boolean","min":0}},
		"mac":{"type":{"key":"string","min":0,"max":"unlimited"}},
		"options":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}`
	var server libovsdb.DatabaseSchema
	require.NoError(t, json.Unmarshal([]byte(schema), &server))
	m := &Monitor{plan: ovsdb.NewPlan([]byte(schema), "db", []ovsdb.Query{{Table: "Absent"}, {
		Table: "Port", Columns: []string{"type", "up", "mac", "options", "absent"},
		Where: []ovsdb.Condition{{Column: "type", Value: "patch"}, {Column: "up", Value: "false", Not: true}},
	}})}
	models, request, err := m.prepare(server)
	require.NoError(t, err)
	require.Len(t, request.Tables, 1)
	assert.Equal(t, []string{"type", "up", "mac", "options", "key"}, request.Tables[0].Fields)
	assert.Len(t, request.Tables[0].Conditions, 1)
	port := func(fields string) model.Model {
		row := model.Clone(models["Port"])
		require.NoError(t, json.Unmarshal([]byte(`{"F1":"patch",`+fields+`}`), row))
		return row
	}

	r := m.replicas[0]
	cached := map[string]model.Model{
		"a": port(`"F0":"a","F2":true,"F3":["y","x"],"F4":{"k":"v"}`), "b": port(`"F0":"b","F2":false`), "c": port(`"F0":"c"`), "d": port(`"F0":"d"`),
	}
	assert.Len(t, r.replace(maps.Clone(cached)), 3)
	first := r.rows
	for column, atoms := range map[string][]string{"type": {"patch"}, "up": {"true"}, "mac": {"x", "y"}, "options": {"k", "v"}} {
		assert.Equal(t, atoms, first[0].Strings(column))
	}
	assert.Empty(t, r.replace(maps.Clone(cached)))

	cached["a"], cached["b"], cached["d"] = port(`"F0":"a","F2":true,"F4":{"k":"v"}`), port(`"F0":"b"`), port(`"F0":"d","F5":7`)
	delete(cached, "c")
	changes := r.replace(cached)
	require.Len(t, changes, 3, "only an index of d changed")
	assert.Equal(t, []string{"mac"}, changes[0].Columns())
	assert.Equal(t, []string{"", "b", "c", ""}, []string{changes[1].Old.UUID, changes[1].New.UUID, changes[2].Old.UUID, changes[2].New.UUID})
	assert.Equal(t, []string{"a", "b", "d"}, []string{r.rows[0].UUID, r.rows[1].UUID, r.rows[2].UUID})
	assert.Equal(t, "c", first[1].UUID)
}
