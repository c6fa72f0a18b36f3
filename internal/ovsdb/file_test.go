package ovsdb_test

import (
	"bytes"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/libclient"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovntest"
)

func text(t *testing.T, s *ovsdb.Snapshot) string {
	t.Helper()
	var file strings.Builder
	require.NoError(t, s.WriteFile(&file))
	return file.String()
}

// edits reach each way that a log records a change.
var edits = []string{
	"ls-add sw -- lb-add a 10.0.0.1:80 10.1.0.1:80 -- lb-add b 10.0.0.2:80 10.1.0.2:80 udp -- ls-lb-add sw a -- ls-lb-add sw b",
	`set Load_Balancer a vips:"10.0.0.1:80"="10.1.0.9:80" vips:"10.0.0.3:80"="" options:reject=true selection_fields=ip_src,ip_dst`,
	`remove Load_Balancer a vips "10.0.0.3:80" -- remove Load_Balancer a selection_fields ip_src -- set Load_Balancer b protocol=sctp name=é\u001b`,
	`--id=@c create Load_Balancer_Health_Check vip="10.0.0.1:80" -- add Load_Balancer a health_check @c`,
	"clear Load_Balancer a protocol health_check",              // the health check is collected as garbage
	"lb-add c 10.0.0.4 10.1.0.4 -- ls-lb-add sw c", "lb-del c", // and a weak reference goes
	"lsp-add sw p -- lsp-set-enabled p disabled", "lsp-set-enabled p enabled",
}

func TestFilesReadAsTheLiveServer(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.Stop(ovntest.Northd) // or it would set a port's "up" between two reads
	for _, clustered := range []bool{false, true} {
		file, address := filepath.Join(node.Dir, "ovnnb_db.db"), node.NB
		if clustered {
			standalone := file
			file, address = filepath.Join(node.Dir, "raft.db"), "unix:"+filepath.Join(node.Dir, "raft.sock")
			node.NBCtl("ls-del", "sw", "--", "--all", "destroy", "Load_Balancer")
			node.Run("ovsdb-tool", "create-cluster", file, standalone, "unix:"+filepath.Join(node.Dir, "peer.sock"))
			node.Spawn("raft", "ovsdb-server", "--remote=p"+address, file)
			node.Run("ovsdb-client", "wait", address, tables.NorthboundDB, "connected")
		}
		for i, edit := range edits {
			node.NBCtl(append([]string{"--db=" + address}, strings.Fields(strings.ReplaceAll(edit, `é\u001b`, `"é\u001b"`))...)...)
			if i == 2 && clustered {
				node.Control("raft", "ovsdb-server/compact")
			}
			queries := tables.Northbound("")
			live, err := ovsdb.Read(t.Context(), ovsdb.Config{Address: address}, tables.NorthboundDB, queries)
			require.NoError(t, err)
			library, err := libclient.Find(t.Context(), ovsdb.Config{Address: address}, tables.NorthboundDB)
			require.NoError(t, err)
			viaLibrary, err := library.Select(t.Context(), queries)
			require.NoError(t, err)
			require.Equal(t, text(t, live), text(t, viaLibrary), edit)
			tool, err := ovsdb.FindByTool(t.Context(), toolOf(node, new(int)), address, tables.NorthboundDB)
			require.NoError(t, err)
			viaTool, err := tool.Select(t.Context(), queries)
			require.NoError(t, err)
			require.Equal(t, text(t, live), text(t, viaTool), edit)

			log, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, saved := range []string{string(log), string(log) + "OVSDB JSON 400 00\n{\"Load_", text(t, live), node.Run("ovsdb-client", "backup", address, tables.NorthboundDB)} {
				read, err := ovsdb.ReadFile(strings.NewReader(saved), tables.NorthboundDB, queries)
				require.NoError(t, err)
				require.Equal(t, text(t, live), text(t, read), edit)
			}
		}
	}
}

func toolOf(node *ovntest.Node, trips *int) ovsdb.Tool {
	return func(_ context.Context, runs [][]string) (outputs []ovsdb.Output) {
		*trips++
		for _, args := range runs {
			outputs = append(outputs, ovsdb.Output{Text: node.Run("ovsdb-client", args...)})
		}
		return outputs
	}
}

func TestToolSendsPlainQueriesBeforeItHasTheSchema(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	bridges := ovsdb.Query{Table: "Bridge", Columns: []string{"name", "external_ids"}}
	for name, c := range map[string]struct {
		also  ovsdb.Query
		trips int
	}{
		"all is there":     {ovsdb.Query{Table: "Port"}, 1},
		"a column is not":  {ovsdb.Query{Table: "Port", Columns: []string{"absent"}}, 2},
		"a table is not":   {ovsdb.Query{Table: "Absent"}, 2},
		"with a condition": {ovsdb.Query{Table: "Port", Columns: []string{"name"}, Where: []ovsdb.Condition{{Column: "name"}}}, 2},
	} {
		queries, trips := []ovsdb.Query{c.also, bridges}, 0
		want, err := ovsdb.Read(t.Context(), ovsdb.Config{Address: node.OVS}, tables.LocalDB, queries)
		require.NoError(t, err)
		server, err := ovsdb.FindByTool(t.Context(), toolOf(node, &trips), node.OVS, tables.LocalDB)
		require.NoError(t, err)
		for later := range 2 {
			got, err := server.Select(t.Context(), queries)
			require.NoError(t, err)
			assert.Equal(t, text(t, want), text(t, got), name)
			assert.Equal(t, c.trips+later, trips, name)
		}
	}
}

func TestManyKindsOfRowsAreAllRead(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	for i := range 40 {
		node.AddServices(ovntest.Service{Name: fmt.Sprint("demo/s", i), Options: map[string]string{"affinity_timeout": fmt.Sprint(i)}})
		server, err := libclient.Find(t.Context(), ovsdb.Config{Address: node.NB}, tables.NorthboundDB)
		require.NoError(t, err)
		rows, err := server.Select(t.Context(), tables.Northbound(""))
		require.NoError(t, err)
		require.Len(t, rows.Rows("Load_Balancer"), i+1)
	}
}

const schema = `{"name":"OVN_Northbound","tables":{"Load_Balancer":{"columns":{"name":{"type":"string"},` +
	`"vips":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}`

func records(magic string, bodies ...string) string {
	var file strings.Builder
	for _, body := range bodies {
		fmt.Fprintf(&file, "OVSDB %s %d %x\n%s\n", magic, len(body)+1, sha1.Sum([]byte(body+"\n")), body)
	}
	return file.String()
}

func named(name string) string { return `{"Load_Balancer":{"1":{"name":"` + name + `"}}}` }

var raftLog = []string{
	`{"name":"OVN_Northbound","prev_index":1,"prev_data":[` + schema + `,{}]}`,
	`{"term":1,"index":2,"data":[null,{"Load_Balancer":{"2":{"name":"never committed"}}}]}`,
	`{"term":2,"index":2,"data":[null,` + named("kept") + `]}`,
	`{"term":2,"index":3,"data":[` + schema + `,null]}`,
}

func TestRaftEntriesCanBeOverwritten(t *testing.T) {
	intent, err := ovnnb.Parse(strings.NewReader(records("CLUSTER", raftLog...)))
	require.NoError(t, err)
	require.Len(t, intent.LoadBalancers, 1)
	assert.Equal(t, "kept", intent.LoadBalancers[0].Name)
}

func TestDamagedFiles(t *testing.T) {
	good := records("JSON", schema, named("a"), named("b"))
	for file, want := range map[string]error{
		"":                                     errs.ErrMalformed,
		"hello\n":                              errs.ErrWrongSource,
		good[:len(schema)+80]:                  errs.ErrMalformed, // empty is not the same as cut
		good + "OVSDB JSON 9999999999 0\n":     errs.ErrLimit,
		strings.Replace(good, `"a"`, `"x"`, 1): errs.ErrMalformed,
		records("JSON", `{"name":"OVN_Southbound"}`, "{}"): errs.ErrWrongSource,
	} {
		_, err := ovnnb.Parse(strings.NewReader(file))
		assert.ErrorIs(t, err, want, file)
	}
}

func TestFilesThatPassedThroughATerminal(t *testing.T) {
	good := records("JSON", schema, named("a"), named("é"))
	crlf := strings.ReplaceAll(good, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, file := range []string{crlf, utf16, "\ufeff" + good, strings.TrimSpace(good), strings.ReplaceAll(good, "\n", " \n") + "\n "} {
		s, err := ovsdb.ReadFile(strings.NewReader(file), tables.NorthboundDB, tables.Northbound(""))
		require.NoError(t, err, file)
		assert.Equal(t, "é", s.Rows("Load_Balancer")[0].String("name"))
		assert.Empty(t, s.Notes, "no record is torn")
	}
}

func TestTextAroundADatabaseIsNoDamage(t *testing.T) {
	good := records("JSON", schema, named("a"), named("b"))
	for _, file := range []string{
		good + "sh-5.1# exit\nRemoving debug pod ...\n", good + "[root@node1 ~]# ", "{code}\n" + strings.TrimSpace(good) + "{code}\n",
		"$ oc exec nbdb -- cat ovnnb_db.db\nDefaulted container \"nbdb\"\n" + good, good + strings.Repeat("x", 100_000),
	} {
		s, err := ovsdb.ReadFile(strings.NewReader(file), tables.NorthboundDB, tables.Northbound(""))
		require.NoError(t, err, file)
		assert.Equal(t, "b", s.Rows("Load_Balancer")[0].String("name"))
		assert.Empty(t, s.Notes)
	}
	for after, note := range map[string]string{"OVSDB JS": "torn", "\x00\x00\x00": "torn", " priority=0 actions=drop\n": "was passed over"} {
		s, err := ovsdb.ReadFile(strings.NewReader(good+after), tables.NorthboundDB, tables.Northbound(""))
		require.NoError(t, err, after)
		assert.Contains(t, strings.Join(s.Notes, ""), note)
	}
}

func TestDamageIsNamed(t *testing.T) {
	start, first, last := records("JSON", schema), records("JSON", named("10.0.0.1")), records("JSON", named("10.20.30.40"))
	for file, says := range map[string]string{
		start + strings.Replace(first, "10.0.0.1", "100.0.0.12", 1) + last:       "--clean",
		start + strings.Replace(first, "10.0.0.1", "1.0.0.1", 1) + last:          "--clean",
		start + first + strings.Replace(last, "10.20.30.40", "100.0.0.1", 1):     "--clean",
		start + first[:len(first)-9] + "\n" + last:                               "copy it again",
		start + first + "[snip]\n" + last:                                        "other text comes before it",
		start + first + records("JSON", `{"name":"OVN_Southbound","tables":{}}`): "second database",
		first + last: "beginning is cut off",
		strings.ReplaceAll(start+first, "\n", "\r"): "CR alone",
	} {
		_, err := ovnnb.Parse(strings.NewReader(file))
		require.ErrorIs(t, err, errs.ErrMalformed, file)
		assert.ErrorContains(t, err, says, file)
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"unix:/run/a.sock": "[unix:/run/a.sock]",
		"/run/a.sock":      "[unix:/run/a.sock]",
		"tcp:[10.0.0.1]:6641, ssl://db:9641,cid:12-34": "[tcp:10.0.0.1:6641 ssl:db:9641]",
		"tcp:[fd00::1]": "[tcp:[fd00::1]:6640]",
	} {
		endpoints, err := ovsdb.ParseAddress(address)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(endpoints))
	}
	for _, address := range []string{"", "ptcp:6641", "tcp:fd00::1:6641", "tcp:db:port", "db:6641"} {
		_, err := ovsdb.ParseAddress(address)
		assert.ErrorContains(t, err, "bad address")
	}
}

// FuzzReadFile takes the input both as a file and as records, one to a line,
// since a fuzzer would never get past a checksum.
func FuzzReadFile(f *testing.F) {
	f.Add([]byte(records("JSON", schema, named("a"))))
	f.Add([]byte(strings.Join(raftLog, "\n")))
	f.Add([]byte(schema + "\n" + named("a") + "\n" + `{"_is_diff":true,"Load_Balancer":{"1":{"vips":["map",[["10.0.0.1:80","[::1]:80,"]]]},"2":null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		lines := strings.Split(string(data), "\n")
		for _, file := range []string{string(data), records("JSON", lines...), records("CLUSTER", lines...)} {
			s, err := ovsdb.ReadFile(strings.NewReader(file), tables.NorthboundDB, tables.Northbound(""))
			if err != nil {
				continue
			}
			hook.Convert[*ovnnb.Intent](s)
			require.NoError(t, s.WriteFile(new(bytes.Buffer)))
		}
	})
}

// Each transaction below adds or removes a switch with its port and its load balancer.
func TestRowsAreOfOneMomentHoweverTheyAreRead(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.Stop(ovntest.Northd)
	churning, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		for i := 0; churning.Err() == nil; i++ {
			commands := fmt.Sprintf("ls-add s%[1]d -- lsp-add s%[1]d p%[1]d -- lb-add b%[1]d 10.0.0.1:80 10.0.0.2:80 -- "+
				"ls-lb-add s%[1]d b%[1]d -- --if-exists ls-del s%[2]d -- --if-exists lb-del b%[2]d", i, i-1)
			_ = node.Command(churning, "ovn-nbctl", strings.Fields(commands)...).Run() // the end of the test may cut it
		}
	})
	server, err := libclient.Find(t.Context(), ovsdb.Config{Address: node.NB}, tables.NorthboundDB)
	require.NoError(t, err)
	queries := []ovsdb.Query{
		{Table: "Logical_Switch", Columns: []string{"ports", "load_balancer"}},
		{Table: "Logical_Switch_Port", Columns: []string{"name", "type"}, Sparse: true},
		{Table: "Load_Balancer", Columns: []string{"name"}},
	}
	for seen := map[string]bool{}; len(seen) < 30; {
		s, err := server.Select(t.Context(), queries)
		require.NoError(t, err)
		for column, table := range map[string]string{"ports": "Logical_Switch_Port", "load_balancer": "Load_Balancer"} {
			var held []string
			for _, row := range s.Rows("Logical_Switch") {
				held, seen[row.UUID] = append(held, row.Strings(column)...), true
			}
			require.ElementsMatch(t, held, slices.Collect(maps.Keys(s.ByUUID(table))))
		}
		assert.NotContains(t, text(t, s), ovsdb.Version)
	}
}
