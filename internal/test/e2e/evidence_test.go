package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func startFaulty(t *testing.T) lab {
	t.Helper()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("postgres", "172.30.1.1:5432", "10.244.1.4:5432"))
	fixture.LoseUpdate(t, l.Node)
	l.addEverything()
	l.removeBucket(l.vipFlow("node1", "[fd02::3]:443"))
	l.remove(l.vipFlow("GR_node1", "172.30.0.8:80"))
	l.remove(l.conntrackFlows("GR_node1", "172.30.0.10:80")...)
	require.Len(t, errorsOf(l.check()), 5)
	return l
}

func fromPowerShell(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestEverySourceGivesTheSameFindings(t *testing.T) {
	t.Parallel()
	l := startFaulty(t)
	live, saved := l.check(), l.saved()
	var capture bytes.Buffer
	captured, err := ovnverify.Capture(t.Context(), l.config(), &capture)
	require.NoError(t, err)
	assert.Equal(t, live.Findings, captured.Findings)

	ofctl := func(args string) string { return l.Run("ovs-ofctl", strings.Fields(args)...) }
	l.Run("ovs-vsctl", "add-br", "br-ex")
	const sos = "sosreport-node1/"
	report := files{
		sos + "var/lib/ovn-ic/etc/ovnnb_db.db": saved["nb"], sos + "var/lib/ovn-ic/etc/ovnsb_db.db": saved["sb"] + "OVSDB JSON 500 12",
		sos + "sos_commands/openvswitch/ovs-vsctl_-t_5_list_Open_vSwitch":       l.Run("ovs-vsctl", "list", "Open_vSwitch"),
		sos + "sos_commands/ovn_host/ovs-ofctl_-O_OpenFlow13_dump-flows_br-int": ofctl("-O OpenFlow13 dump-flows br-int"),
		sos + "var/log/openvswitch/ovs-vswitchd.log":                            l.file("ovs-vswitchd.log"),
		sos + "var/log/old.gz": compress(t, "gz", saved["flows"])[:30],
	}
	for _, bridge := range []string{"br-ex", "br-int"} {
		for _, command := range []string{"dump-flows", "dump-groups", "dump-group-stats"} {
			for _, protocol := range []string{"-O OpenFlow11 ", "-O OpenFlow13 ", "-O OpenFlow15 "} {
				args := protocol + command + " " + bridge
				report[sos+"sos_commands/openvswitch/ovs-ofctl_"+strings.ReplaceAll(args, " ", "_")] = ofctl(args)
			}
		}
	}
	paste := "[root@node1 ~]# ovs-ofctl dump-flows br-ex\n" + ofctl("dump-flows br-ex") +
		"\x1b]0;title\a[root@node1 ~]# ovs-ofctl -O OpenFlow15 dump-groups br-int\n" + saved["groups"] +
		"\n\nsh-5.1# ovs-ofctl --color=always --names dump-flows br-int\n" + ofctl("--color=always --names dump-flows br-int") + "sh-5.1# exit"
	reversed := slices.Collect(strings.Lines(saved["flows"]))
	slices.Sort(reversed)
	slices.Reverse(reversed)

	const logged = "2026-01-01T00:00:00.000Z|00042|ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1): OFPBFC_MSG_FAILED\nOFPT_FLOW_MOD (OF1.5):\nADD table:20 priority=65535 actions=drop\n"
	session := logged + "$ ovs-ofctl dump-flows br-int | grep priority=0\n" + strings.Join(reversed[:50], "") +
		"$ ovs-ofctl dump-flows --sort priority br-int | grep -v OFPST_FLOW\n" + ofctl("--sort dump-flows br-int") +
		"$ ovn-sbctl lflow-list\n" + l.Run("ovn-sbctl", "lflow-list") + "$ ovs-ofctl dump-groups br-int\n" + ofctl("dump-groups br-int")
	margin := func(margin, text string) string {
		return margin + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+margin) + "\n"
	}

	for name, evidence := range map[string]files{
		"session":          saved.but(files{"flows": session, "groups": ""}),
		"margins":          saved.but(files{"flows": margin("    17\t", saved["flows"]), "groups": margin("2026-01-01T10:00:00.1234567Z ", saved["groups"])}),
		"ticket":           saved.but(files{"flows": strings.Repeat("Other output.\n", 9000) + margin("[pod/a/b] ", saved["flows"]), "groups": "{code}" + html.EscapeString(strings.TrimSpace(saved["groups"])) + "{code}"}),
		"prompts":          saved.but(files{"nb": "$ cat ovnnb_db.db\n" + saved["nb"] + "$ exit\n"}),
		"folder":           saved,
		"capture":          {"bug 123.dat": capture.String()},
		"sos report":       {"sosreport.tar.xz": compress(t, "xz", report.tar(t))},
		"zip in a tar":     {"all.tgz": compress(t, "gz", files{"in.zip": saved.zip(t)}.tar(t))},
		"backup":           saved.but(files{"nb": compress(t, "gz", l.Run("ovsdb-client", "backup", l.NB, "OVN_Northbound")), "conf": ""}),
		"paste":            saved.but(files{"flows": strings.ReplaceAll(paste, "\n", "\r\n"), "groups": ""}),
		"default protocol": saved.but(files{"flows": ofctl("dump-flows br-int"), "groups": ofctl("dump-groups br-int")}),
		"no statistics":    saved.but(files{"flows": ofctl("-O OpenFlow14 --no-stats --names dump-flows br-int")}),
		"by priority":      saved.but(files{"flows": ofctl("-O OpenFlow12 --rsort dump-flows br-int")}),
		"sorted":           saved.but(files{"flows": strings.Join(reversed, "\n\t ")}),
		"Windows":          saved.but(files{"flows": fromPowerShell(saved["flows"]), "groups": "\ufeff" + saved["groups"], "nb": fromPowerShell(saved["nb"])}),
	} {
		t.Run(name, func(t *testing.T) {
			replayed := evidence.check(t)
			want, withoutNotes := *live, *replayed
			want.Notes, withoutNotes.Notes, withoutNotes.Log = nil, nil, nil
			if name == "sos report" { // its southbound file is cut, which puts the warnings of delivery in doubt
				assert.Equal(t, errorsOf(live), errorsOf(replayed))
				return
			}
			want.FlowUse, withoutNotes.FlowUse = nil, nil // each was read at its own moment
			want.Connections = replayed.Connections       // files that were saved by hand have none
			assert.Equal(t, want.String(), withoutNotes.String())
			if name == "capture" {
				assert.Equal(t, live, replayed)
			}
		})
	}

	old := saved.but(files{"groups": ofctl("-O OpenFlow13 dump-groups br-int")}).check(t)
	assert.Equal(t, errorsOf(live), errorsOf(old))
	assert.Equal(t, []string{"unverified 172.30.0.2:80 GR_node1", "unverified 172.30.0.2:80 node1"}, listed(old, func(f diff.Finding) bool { return f.Kind == diff.Unverified }))
	assert.Contains(t, old.Notes[0], "hash fields")
}

func TestCaptureFile(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.Run("ovs-vsctl", "--no-wait", "set-ssl", "/secret.key", "/secret.crt", "/secret.ca")
	dir := t.TempDir()
	path := filepath.Join(dir, "node.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), path, false)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())

	// The members are for Open vSwitch's own tools, too.
	members := files{}
	for name, data := range fixture.Members(t, path) {
		members[name] = string(data)
		assert.NotContains(t, members[name], "secret")
	}
	unpacked := members.folder(t)
	assert.Contains(t, l.Run("ovsdb-tool", "query", filepath.Join(unpacked, "ovnnb_db.db"), `["OVN_Northbound",{"op":"select","table":"Load_Balancer","where":[]}]`), "172.30.0.1:80")
	l.Run("ovsdb-tool", "compact", filepath.Join(unpacked, "ovnsb_db.db"))
	_, flows, _ := strings.Cut(members["flows.txt"], "\n")
	assert.Equal(t, len(l.flows()), strings.Count(l.OFCtl("parse-flows", filepath.Join(files{"f": flows}.folder(t), "f")), "OFPT_FLOW_MOD"))

	_, err = ovnverify.CaptureFile(t.Context(), l.config(), path, false)
	require.ErrorIs(t, err, fs.ErrExist)
	l.Stop(ovntest.NorthboundDB)
	_, err = ovnverify.CaptureFile(t.Context(), l.config(), path, true)
	require.ErrorIs(t, err, ovnverify.ErrUnavailable)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1, "a failed capture leaves nothing")
	assert.Equal(t, diff.OK, check(t, ovnverify.Config{From: []string{path}}).Verdict, "and spoils nothing")
}

func TestCaptureIsKnownToBeWhole(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.remove(l.flows("nat(src=172.30.0.1)")...)
	for _, f := range l.flows() {
		var table int
		if _, err := fmt.Sscanf(f.match, "table=%d", &table); err == nil && table >= 70 {
			l.remove(f)
		}
	}
	assert.Equal(t, []string{"unverified 172.30.0.1:80 node1"}, warningsOf(l.saved().check(t)))
	var capture bytes.Buffer
	_, err := ovnverify.Capture(t.Context(), l.config(), &capture)
	require.NoError(t, err)
	assert.Equal(t, []string{"hairpin-missing 172.30.0.1:80 node1"}, errorsOf(files{"c": capture.String()}.check(t)))
}

func TestCaptureReplaysWhatWasInFlight(t *testing.T) {
	t.Parallel()
	var capture bytes.Buffer
	report, err := ovnverify.Capture(t.Context(), start(t, ovntest.Config{}).alwaysBehind(), &capture)
	require.NoError(t, err)
	require.Equal(t, diff.Converging, besideDaemons(report)[0].Kind)
	assert.Equal(t, timeless(report), files{"c": capture.String()}.check(t))
}

// cutEverywhere cuts each dump of a healthy node at many points from either
// end, within a line and between two.
func cutEverywhere(t *testing.T, healthy files, points int) {
	t.Helper()
	dir := healthy.folder(t)
	verdicts := map[diff.Verdict]int{}
	for _, name := range []string{"flows", "groups"} {
		whole := healthy[name]
		for i := range points {
			at := (i + 1) * len(whole) / (points + 1)
			if i%2 == 1 {
				at = strings.LastIndexByte(whole[:at], '\n') + 1
			}
			for _, part := range []string{whole[:at], whole[at:]} {
				require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(part), 0o600))
				report, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{dir}})
				require.NoError(t, err)
				require.NotEqual(t, diff.Broken, report.Verdict, "%s cut at %d:\n%s", name, at, report)
				verdicts[report.Verdict]++
			}
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(whole), 0o600))
	}
	assert.Greater(t, verdicts[diff.Unknown], 3*points, "most cuts hide something")
}

func TestCutDumpsAreNeverBroken(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.addEverything()
	for _, daemon := range []ovntest.Daemon{ovntest.NorthboundDB, ovntest.SouthboundDB} {
		l.Control(daemon, "ovsdb-server/compact")
	}
	cutEverywhere(t, l.saved(), effort(20, 200))
}

func TestDumpsThatLackLinesWithoutASignAreNeverBroken(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.addEverything()
	healthy, dumps := l.saved(), map[string]string{}
	lines := slices.Collect(strings.Lines(healthy["flows"]))
	for _, pattern := range []string{
		"tcp", "udp", "172.30", "group", "ct_", "priority=1", "metadata=0x1", `table=(0|1.|6.),`, "reg14|nw_dst",
	} {
		matches := regexp.MustCompile(pattern).MatchString
		dumps["grep "+pattern] = strings.Join(slices.DeleteFunc(slices.Clone(lines), func(s string) bool { return !matches(s) }), "")
	}
	for _, order := range []string{"--sort", "--rsort"} {
		sorted := slices.Collect(strings.Lines(l.OFCtl("dump-flows", order, "br-int")))
		for cut := len(sorted) - 3; cut > 0; cut -= len(sorted) / effort(20, 200) {
			if strings.Contains(sorted[cut], "priority=6553") {
				continue // what is left is also what a bridge gives that has lost those flows
			}
			dumps[fmt.Sprint(order, " head ", cut)] = strings.Join(sorted[:cut], "")
			dumps[fmt.Sprint(order, " tail ", cut)] = strings.Join(sorted[cut:], "")
		}
	}
	for name, dump := range dumps {
		report := healthy.but(files{"flows": dump}).check(t)
		assert.Empty(t, errorsOf(report), name)
	}
}

func TestDamagedEvidence(t *testing.T) {
	t.Parallel()
	l, other := start(t, ovntest.Config{}), start(t, ovntest.Config{})
	remote := lab{l.StartRemote(), t}
	for _, node := range []lab{l, other} {
		node.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	}
	l.Run("ovs-vsctl", "add-br", "br-ex")
	saved := l.saved()
	var wrapped strings.Builder
	for line := range strings.Lines(saved["flows"]) {
		wrapped.WriteString(line[:min(len(line)-1, 180)] + "\n" + line[min(len(line)-1, 180):])
	}
	for says, changes := range map[string]files{
		"another bridge's":                  {"flows": l.OFCtl("dump-flows", "br-ex")},
		"not made from this southbound":     {"flows": other.saved()["flows"]},
		`the ports of the chassis "remote"`: {"flows": remote.OFCtl("dump-flows", "br-int")},
		"no switch or router in common":     {"nb": other.saved()["nb"]},
		"no dump of their groups":           {"groups": ""},
		"decode error":                      {"groups": "OFPST_GROUP_DESC reply (OF1.5) (xid=0x2):\n ***decode error: OFPBRC_BAD_LEN***\n00000000  06 13 ff f0\n"},
		"head is cut off":                   {"flows": saved["flows"][len(saved["flows"])/2:]},
		"wraps lines":                       {"flows": wrapped.String()},
		"only the two databases":            {"flows": "", "groups": ""},
		"without the southbound":            {"sb": ""},
		"plain OpenFlow 1.0":                {"flows": l.Run("ovs-ofctl", "-F", "OpenFlow10", "dump-flows", "br-int")},
		"only some of the flows":            {"flows": "$ grep -v 172.30.0.1 flows\n" + strings.ReplaceAll(saved["flows"], "172.30.0.1", "172.30.9.9")},
		"flows.zst is compressed with zstd": {"flows": "", "flows.zst": "\x28\xb5\x2f\xfd"},
	} {
		report := saved.but(changes).check(t)
		assert.Equal(t, diff.Unknown, report.Verdict, says)
		assert.Contains(t, report.String(), says)
	}

	for says, evidence := range map[string]files{
		"no northbound database":   saved.but(files{"nb": ""}),
		"ends before any data":     saved.but(files{"nb": saved["nb"][:strings.Index(saved["nb"], "\nOVSDB")+30]}),
		"is cut off":               {"a.tar.gz": compress(t, "gz", saved.tar(t))[:20000]},
		"different flow dumps":     saved.but(files{"later": saved["flows"] + "\n"}),
		"second dump of the flows": saved.but(files{"flows": saved["flows"] + saved["flows"]}),
		"beginning is cut off":     saved.but(files{"nb": saved["nb"][100:]}),
		"holds no OVN database":    {"notes.txt": "hello"},
		"use a newer one":          saved.but(files{"manifest.json": `{"format": "ovnverify-capture", "version": 99}`}),
	} {
		_, err := evidence.try(t)
		assert.ErrorContains(t, err, says)
	}
}

func TestGroupsOfAnotherMomentAreNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(6, 1)...)
	saved := l.saved()
	var renumbered []string
	for i := range 6 {
		renumbered = append(renumbered, backendList(i, 1), backendList((i+1)%6, 1))
	}
	report := saved.but(files{"groups": strings.NewReplacer(renumbered...).Replace(saved["groups"])}).check(t)
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Contains(t, report.String(), "other VIPs' backends")

	one := saved.but(files{"groups": strings.NewReplacer(renumbered[:2]...).Replace(saved["groups"])}).check(t)
	assert.Equal(t, []string{"backends-differ 172.30.0.1:80 GR_node1", "backends-differ 172.30.0.1:80 node1"}, errorsOf(one))
}

func TestGroupsThatAreOnlyPartlyRenumberedAreNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(12, 2)...)
	saved := l.saved()
	id := func(datapath, vip string) string { return "group_id=" + l.vipFlow(datapath, vip).group() + "," }
	a, b, c := id("node1", "172.30.0.1:80"), id("node1", "172.30.0.2:80"), id("GR_node1", "172.30.0.1:80")
	for name, renumbering := range map[string][]string{
		"in a ring":      {a, b, b, c, c, a},
		"to new numbers": {a, b, b, "group_id=999,"},
	} {
		report := saved.but(files{"groups": strings.NewReplacer(renumbering...).Replace(saved["groups"])}).check(t)
		assert.Equal(t, diff.Unknown, report.Verdict, name)
		assert.Contains(t, messages(report), "the group dump is another node's", name)
	}

	// As many groups that are really wrong stay errors.
	for _, vip := range []string{"172.30.0.1:80", "172.30.0.2:80", "172.30.0.3:80"} {
		l.removeBucket(l.vipFlow("node1", vip))
		l.put(l.vipFlow("GR_node1", vip), l.vipFlow("GR_node1", "172.30.0.9:80").actions)
	}
	assert.Len(t, errorsOf(l.saved().check(t)), 6)
}

func TestCutDatabaseBlamesNobody(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := service("web", "172.30.0.1:80", "10.244.1.4:80")
	l.add(s)
	before := l.saved()
	l.SetBackends(s, "172.30.0.1:80", "10.244.1.3:80")
	l.Sync()
	after := l.saved()
	cut := func(name string) string { return after[name][:len(before[name])+20] }
	for name, changes := range map[string]files{
		"northbound":           {"nb": cut("nb")},
		"northbound, no flows": {"nb": cut("nb"), "flows": "", "groups": ""},
		"southbound, no flows": {"sb": cut("sb"), "flows": "", "groups": ""},
	} {
		var capture bytes.Buffer
		report, err := ovnverify.Capture(t.Context(), ovnverify.Config{From: []string{after.but(changes).folder(t)}}, &capture)
		require.NoError(t, err)
		assert.Equal(t, diff.Unknown, report.Verdict, name)
		assert.Contains(t, report.String(), "one file is cut off", name)
		assert.Equal(t, timeless(report), files{"c": capture.String()}.check(t), name)
	}
}

func TestMustGather(t *testing.T) {
	t.Parallel()
	healthy, stuck := start(t, ovntest.Config{}), start(t, ovntest.Config{Name: "node2"})
	s := service("web", "172.30.0.1:80", "")
	store := files{}
	for pod, l := range map[string]lab{"ovnkube-node-abc12": healthy, "ovnkube-node-abd34": stuck} {
		l.add(s)
		if l == stuck {
			l.Stop(ovntest.Northd)
		}
		l.SetBackends(s, "172.30.0.1:80", "10.244.1.4:80")
		if l == healthy {
			l.Sync()
		}
		store["ovnk_database_store/"+pod+"_nbdb"], store["ovnk_database_store/"+pod+"_sbdb"] = l.file("ovnnb_db.db"), l.file("ovnsb_db.db")
	}
	gathered := files{"must-gather.local.1/image/network_logs/ovnk_database_store.tar.gz": compress(t, "gz", store.tar(t))}
	config := ovnverify.Config{From: []string{files{"must-gather.tar.gz": compress(t, "gz", gathered.tar(t))}.folder(t)}}

	_, err := ovnverify.Check(t.Context(), config)
	require.ErrorIs(t, err, ovnverify.ErrAmbiguous)
	require.ErrorContains(t, err, "node1, node2")
	cluster, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: config})
	require.NoError(t, err)
	assert.Equal(t, []diff.Verdict{diff.Unknown, diff.Broken}, []diff.Verdict{cluster.Nodes[0].Verdict, cluster.Nodes[1].Verdict})

	config.Chassis = "node1"
	assert.Contains(t, check(t, config).String(), "ovnverify capture")
	config.Chassis = "node2"
	report := check(t, config)
	assert.Equal(t, []string{"punted 172.30.0.1:80 GR_node2", "punted 172.30.0.1:80 node2"}, errorsOf(report))
	assert.Equal(t, diff.Southbound, report.Findings[0].Layer)
}

func TestArchiveLimits(t *testing.T) {
	t.Parallel()
	nested := "x"
	for range 12 {
		nested = compress(t, "gz", nested)
	}
	claiming := func(size int64, content string) string {
		var out bytes.Buffer
		archive := tar.NewWriter(&out)
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: "big", Size: size}))
		_, err := io.WriteString(archive, content)
		require.NoError(t, err)
		return out.String()
	}
	for says, archive := range map[string]string{
		"nested more than": nested,
		"32 GiB":           claiming(1<<40, ""),
		"512 MiB":          claiming(1<<30, strings.Repeat(" priority=1 actions=drop\n", 5000)),
		"longer than":      compress(t, "gz", " priority=1 actions=drop\n"+strings.Repeat("x", 17<<20)),
	} {
		_, err := files{"a": archive}.try(t)
		require.ErrorIs(t, err, ovnverify.ErrLimit, says)
		assert.ErrorContains(t, err, says)
	}
}
