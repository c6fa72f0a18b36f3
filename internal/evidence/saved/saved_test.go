package saved

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

type files = fixture.Files

func database(records ...string) string {
	var file strings.Builder
	for _, body := range records {
		fmt.Fprintf(&file, "OVSDB JSON %d %x\n%s\n", len(body)+1, sha1.Sum([]byte(body+"\n")), body)
	}
	return file.String()
}

// node returns the files of a small node, each of which shows its chassis.
func node(prefix, chassis, hostname string) files {
	const (
		text  = `{"type":"string"}`
		pairs = `{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}`
	)
	return files{
		prefix + "nb": database(`{"name":"OVN_Northbound","tables":{"Load_Balancer":{"columns":{"name":`+text+`}}}}`,
			`{"Load_Balancer":{"1":{"name":"`+chassis+`"}}}`),
		prefix + "sb": database(`{"name":"OVN_Southbound","tables":{"Chassis":{"columns":{"name":`+text+`,"hostname":`+text+`}}}}`,
			`{"Chassis":{"1":{"name":"`+chassis+`","hostname":"`+hostname+`"}}}`),
		prefix + "conf": database(`{"name":"Open_vSwitch","tables":{"Open_vSwitch":{"columns":{"external_ids":`+pairs+`}}}}`,
			`{"Open_vSwitch":{"1":{"external_ids":["map",[["hostname","`+hostname+`"],["system-id","`+chassis+`"]]]}}}`),
		prefix + "flows":  " table=0, priority=100,in_port=1 actions=drop\n table=8, priority=1,metadata=0x1 actions=output:\"" + chassis + "\"\n",
		prefix + "groups": " group_id=1,type=select,bucket=bucket_id:0,actions=resubmit(,9),output:\"" + chassis + "\"\n",
	}
}

// merged returns all the files. Later ones replace earlier ones or, if empty, remove them.
func merged(all ...files) files {
	result := files{}
	for _, f := range all {
		maps.Copy(result, f)
	}
	maps.DeleteFunc(result, func(_, content string) bool { return content == "" })
	return result
}

func load(t *testing.T, f files, chassis string) (*evidence.Evidence, error) {
	t.Helper()
	b, err := Open(t.Context(), []string{f.Folder(t)})
	if err != nil {
		return nil, err
	}
	n, err := b.Choose(t.Context(), chassis)
	if err != nil {
		return nil, err
	}
	return n.Load(t.Context(), "", evidence.Request{})
}

func assertAllOf(t *testing.T, chassis string, e *evidence.Evidence) {
	t.Helper()
	assert.Equal(t, chassis, e.Northbound.Rows("Load_Balancer")[0].String("name"))
	assert.Equal(t, chassis, e.Southbound.Rows("Chassis")[0].String("name"))
	require.NotNil(t, e.Bridge)
	assert.Contains(t, e.Bridge.Tables[8][0].String(), `"`+chassis+`"`)
	assert.Contains(t, e.Bridge.Groups[1].String(), `"`+chassis+`"`)
	assert.Empty(t, e.Bridge.Damage)
}

func TestEachNodeGetsItsOwnFiles(t *testing.T) {
	names := []string{"w1", "w10", "w2"}
	for layout, place := range map[string]func(name string) files{
		"folders":  func(name string) files { return node(name+"/", name, name) },
		"prefixes": func(name string) files { return node("all/"+name+"_", name, name) },
		"archives": func(name string) files { return files{name: fixture.Gzip(t, node("", name, name).Tar(t))} },
		"dumps named for the node": func(name string) files {
			own := node("db/"+name+"/", name, name)
			flows, groups := "db/"+name+"/flows", "db/"+name+"/groups"
			return merged(own, files{flows: "", groups: "", "out/flows-" + name + ".txt": own[flows], "out/" + name + "/g": own[groups]})
		},
	} {
		t.Run(layout, func(t *testing.T) {
			b, err := Open(t.Context(), []string{merged(place(names[0]), place(names[1]), place(names[2])).Folder(t)})
			require.NoError(t, err)
			nodes, err := b.Nodes(t.Context())
			require.NoError(t, err)
			require.Len(t, nodes, len(names))
			for i, n := range nodes {
				e, err := n.Load(t.Context(), "", evidence.Request{})
				require.NoError(t, err)
				assertAllOf(t, names[i], e)
				assert.Empty(t, e.Notes)
			}
		})
	}
}

func TestChoose(t *testing.T) {
	cluster := merged(node("a/", "id-a", "worker.east"), node("b/", "id-b", "worker.west"), node("c/", "id-c", "master.east"), node("d/", "master", "other"))
	for name, want := range map[string]string{"id-a": "id-a", "worker.west": "id-b", "master": "master", "other": "master"} {
		e, err := load(t, cluster, name)
		require.NoError(t, err)
		assertAllOf(t, want, e)
	}
	_, err := load(t, cluster, "worker")
	require.ErrorIs(t, err, errs.ErrAmbiguous)
	require.ErrorContains(t, err, "worker.east (id-a), worker.west (id-b)")
	_, err = load(t, cluster, "")
	require.ErrorIs(t, err, errs.ErrAmbiguous)
	_, err = load(t, cluster, "typo")
	require.ErrorIs(t, err, errs.ErrNoMatch)
	_, err = load(t, merged(cluster, files{"b/nb": ""}), "id-b")
	require.ErrorContains(t, err, "no northbound database", "another zone's does not stand in")

	one := node("", "id-a", "worker")
	_, err = load(t, one, "renamed")
	require.ErrorIs(t, err, errs.ErrNoMatch)
	e, err := load(t, merged(one, files{"sb": ""}), "renamed")
	require.NoError(t, err)
	assert.Equal(t, "renamed", e.Chassis)
}

func TestADumpMayStartAnywhereInItsFile(t *testing.T) {
	one := node("", "n", "n")
	other := strings.Repeat("Some other command printed this line.\n", 5000)
	late := merged(one, files{"flows": other + one["flows"], "groups": other + one["groups"], "other": other})
	for _, f := range []files{late, {"all": late.Tar(t)}} {
		e, err := load(t, f, "")
		require.NoError(t, err)
		assertAllOf(t, "n", e)
	}

	late["flows"] += "...\n table=9, priority=1 actions=drop\n"
	for _, f := range []files{late, {"all": late.Tar(t)}} {
		e, err := load(t, f, "")
		require.NoError(t, err)
		assert.Contains(t, e.Bridge.Damage[0], "line 5003:")
	}
}

func TestWhatIsPassedOverIsNoted(t *testing.T) {
	one := node("", "n", "n")
	for says, more := range map[string]files{
		"the flows are those of flows; other dumps were passed over: br-ex": {"br-ex": " priority=0 actions=NORMAL\n"},
		"the groups of other bridges were passed over":                      {"groups": "", "ovs-ofctl_dump-groups_br-ex": one["groups"]},
		"only quote some flows or groups were passed over: chat":            {"chat": "a\nb\nc\nI see table=8, priority=1,metadata=0x1 actions=drop here\n"},
		"flows: the dump after line 3 was passed over":                      {"flows": one["flows"] + "# ovs-ofctl dump-flows br-ex\n priority=0 actions=NORMAL\n"},
		"old.zip is damaged":                   {"old.zip": "PK\x03\x04"},
		`is the output of "ovsdb-client dump"`: {"sb": "Logical_Flow table\n_uuid actions\n"},
	} {
		e, err := load(t, merged(one, more), "")
		require.NoError(t, err)
		require.Len(t, e.Notes, 1, says)
		assert.Contains(t, e.Notes[0], says)
	}
}

func TestPrintoutsAreRefusedByName(t *testing.T) {
	for command, printed := range map[string]string{
		"lb-list":            "$ ovn-nbctl lb-list\nUUID     LB     PROTO      VIP            IPs\n1234    web    tcp    10.0.0.1:80    10.1.0.1:80\n",
		"list Load_Balancer": "_uuid               : 1234\nname                : web\nvips                : {\"10.0.0.1:80\"=\"10.1.0.1:80\"}\n",
		"ovsdb-client dump":  "ACL table\r\n_uuid action direction\r\n----- ------ ---------\r\n",
	} {
		for _, f := range []files{{"nb": printed}, merged(node("", "n", "n"), files{"nb": printed})} {
			_, err := load(t, f, "")
			require.ErrorIs(t, err, errs.ErrWrongSource)
			assert.ErrorContains(t, err, command)
			assert.ErrorContains(t, err, "ovsdb-client backup")
		}
	}
}

func TestACleanedSOSReportIsNamed(t *testing.T) {
	one := node("", "n", "n")
	_, err := load(t, merged(one, files{"nb": strings.Replace(one["nb"], `"n"`, `"host0"`, 1)}), "")
	require.ErrorContains(t, err, "--clean")
	assert.NotContains(t, err.Error(), "copy it again")

	// The databases may come from another machine, as they were.
	for _, cleaned := range []files{
		{"flows": "", "sosreport-host0-2026-01-05-abc-obfuscated.tar": files{"flows": one["flows"]}.Tar(t)},
		{"flows": one["flows"] + " table=9, priority=1,dl_dst=53:4f:53:01:02:03 actions=drop\n"},
	} {
		e, err := load(t, merged(one, cleaned), "")
		require.NoError(t, err)
		assert.True(t, e.Bridge.Garbled)
		assert.Contains(t, e.Bridge.Damage[0], "--clean")
	}
}

func TestEvidenceThatIsRefused(t *testing.T) {
	one := node("", "n", "n")
	for says, f := range map[string]files{
		"holds no OVN database":  {"notes": "hello", "binary": "\x00\x01"},
		"only quotes some flows": {"chat": "a\nb\nc\nI see table=8, priority=1,metadata=0x1 actions=drop here\n"},
		"different flow dumps":   merged(one, files{"later": one["flows"] + "\n"}),
		"beginning is cut off":   merged(one, files{"nb": one["nb"][20:]}),
		"use a newer one":        merged(one, files{"manifest.json": `{"format": "ovnverify-capture", "version": 99}`}),
	} {
		_, err := load(t, f, "")
		assert.ErrorContains(t, err, says)
	}
	_, err := Open(t.Context(), []string{filepath.Join(t.TempDir(), "absent")})
	assert.ErrorContains(t, err, "check the path")
}

func TestLostNodes(t *testing.T) {
	one := node("sos/", "n", "n")
	b, err := Open(t.Context(), []string{merged(one, files{
		"sos/flows": "", "sos/sos_commands/flows": one["sos/flows"], "sos/junk.gz": "\x1f\x8b\x08", "second.tar.gz": "\x1f\x8b\x08", "old.log.gz": "\x1f\x8b\x08",
	}).Folder(t)})
	require.NoError(t, err)
	lost := b.LostNodes()
	require.Len(t, lost, 1)
	assert.Equal(t, "second.tar.gz", filepath.Base(lost[0].Name))
}

func TestControllerLog(t *testing.T) {
	const failure = "2026-01-01T00:00:00.000Z|00042|ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1): OFPGMFC_GROUP_EXISTS"
	log := files{"ovn-controller.log": fixture.Gzip(t, failure+"\n2026-01-01T00:00:01.000Z|00043|binding|INFO|Claiming\n")}
	e, err := load(t, merged(node("", "n", "n"), log), "")
	require.NoError(t, err)
	assert.Equal(t, []string{failure}, e.Log)
	lines, err := ReadLog(t.Context(), filepath.Join(log.Folder(t), "ovn-controller.log"))
	require.NoError(t, err)
	assert.Equal(t, e.Log, lines)
}

func TestACaptureVouchesOnlyForWhatItWrote(t *testing.T) {
	e, err := load(t, node("", "n", "n"), "")
	require.NoError(t, err)
	e.Bridge.Whole, e.Bridge.Groups[1].MaybeCut = true, true
	var capture bytes.Buffer
	c, err := NewCapture(t.Context(), e, HeadStart{})
	require.NoError(t, err)
	require.NoError(t, c.Write(&capture))

	b, err := OpenBytes("capture", capture.Bytes())
	require.NoError(t, err)
	n, err := b.Choose(t.Context(), "")
	require.NoError(t, err)
	replayed, err := n.Load(t.Context(), "", evidence.Request{})
	require.NoError(t, err)
	assertAllOf(t, "n", replayed)
	assert.True(t, replayed.Bridge.Whole)
	assert.True(t, replayed.Bridge.Groups[1].MaybeCut)

	edited := files{}
	for name, data := range fixture.Members(t, fixture.Capture()) {
		edited[name] = string(data)
	}
	edited["flows.txt"] += "\n"
	e, err = load(t, edited, "")
	require.NoError(t, err)
	assert.False(t, e.Bridge.Whole)
	assert.Equal(t, []string{"flows.txt was changed after it was captured"}, e.AllNotes())
}

// BenchmarkCluster loads every node. The time for each must not grow with their number.
func BenchmarkCluster(b *testing.B) {
	for _, count := range []int{10, 100, 1000} {
		folders, databases := files{}, files{}
		for i := range count {
			name := fmt.Sprint("worker-", i)
			own := node("", name, name)
			maps.Copy(folders, node(name+"/", name, name))
			// As large as a small real one, so that a thousand do not fit in memory.
			padding := database(`{"_comment":"` + strings.Repeat("x", 200<<10) + `"}`)
			databases[fmt.Sprintf("store/ovnkube-node-%04x_nbdb", i)], databases[fmt.Sprintf("store/ovnkube-node-%04x_sbdb", i)] = own["nb"], own["sb"]+padding
		}
		gathered := files{"must-gather.tar": files{"network_logs/store.tar.gz": fixture.Gzip(b, databases.Tar(b))}.Tar(b)}
		layouts := map[string]files{"folders": folders, "must-gather": gathered}
		for _, layout := range slices.Sorted(maps.Keys(layouts)) {
			b.Run(fmt.Sprintf("%s/%d", layout, count), func(b *testing.B) {
				dir := layouts[layout].Folder(b)
				for b.Loop() {
					bundle, err := Open(b.Context(), []string{dir})
					require.NoError(b, err)
					nodes, err := bundle.Nodes(b.Context())
					require.NoError(b, err)
					require.Len(b, nodes, count)
					for _, n := range nodes {
						_, err := n.Load(b.Context(), "", evidence.Request{})
						require.NoError(b, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/node")
			})
		}
	}
}
