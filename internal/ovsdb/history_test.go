package ovsdb

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesAreReadAsTheyWere(t *testing.T) {
	const schema = `{"name":"DB","tables":{"T":{"columns":{"name":{"type":"string"}}}}}`
	transactions := []string{
		`{"T":{"1":{"name":"a"},"2":{"name":"b"}},"_date":1000}`,
		`{"T":{"1":{"name":"c"}},"_date":2000}`,
		`{"T":{"2":null,"3":{"name":"d"}},"_date":3000}`,
	}
	file := func(records ...string) string {
		var out bytes.Buffer
		for _, record := range records {
			require.NoError(t, writeRecord(&out, []byte(record)))
		}
		return out.String()
	}
	raft := []string{fmt.Sprintf(`{"name":"DB","prev_index":1,"prev_data":[%s,%s]}`, schema, transactions[0])}
	for i, transaction := range transactions[1:] {
		raft = append(raft, fmt.Sprintf(`{"index":%d,"data":[null,%s]}`, i+2, transaction))
	}
	read := func(file string, moment int64) (s *Snapshot, names string) {
		queries := []Query{{Table: "T", Columns: []string{"name"}}}
		s, err := ReadFileAt(strings.NewReader(file), "DB", queries, time.UnixMilli(moment))
		require.NoError(t, err)
		for _, row := range s.Rows("T") {
			names += row.String("name")
		}
		return s, names
	}

	for _, file := range []string{
		file(append([]string{schema}, transactions...)...),
		strings.ReplaceAll(file(raft...), standaloneMagic, clusterMagic),
	} {
		for moment, want := range map[int64]string{500: "ab", 1999: "ab", 2000: "cb", 9000: "cd"} {
			s, names := read(file, moment)
			assert.Equal(t, want, names, moment)
			assert.Equal(t, moment >= 1000, s.Reaches(time.UnixMilli(moment)), moment)
		}

		earlier, _ := read(file, 1500)
		latest, _ := read(file, 9000)
		var both strings.Builder
		require.NoError(t, latest.WriteFileSince(&both, earlier))
		for moment, want := range map[int64]string{1500: "ab", 9000: "cd"} {
			_, names := read(both.String(), moment)
			assert.Equal(t, want, names, moment)
		}
	}
}
