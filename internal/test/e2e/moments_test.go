package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// writtenAt saves files, and gives some of them a time of their own.
func (f files) writtenAt(t *testing.T, times map[string]time.Time) ovnverify.Config {
	t.Helper()
	folder := f.folder(t)
	for name, at := range times {
		require.NoError(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, at))
	}
	return ovnverify.Config{From: []string{folder}}
}

// requireDoubted wants no error and a reason, also from a capture of the files.
func requireDoubted(t *testing.T, config ovnverify.Config, reason string) {
	t.Helper()
	for _, report := range []*diff.Report{check(t, config), check(t, recaptured(t, config))} {
		require.Equal(t, diff.Unknown, report.Verdict, "%s", report)
		assert.Contains(t, messages(report), reason)
	}
}

func TestDatabasesThatEndBeforeTheRestAreNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	moved, emptied := service("moved", "172.30.0.1:80", "10.244.1.3:80"), service("emptied", "172.30.0.2:80", "10.244.1.4:80")
	l.add(moved, emptied)
	before := l.saved() // which is also each file as a cut between two records leaves it
	backups := files{"nb": l.Run("ovsdb-client", "backup", l.NB), "sb": l.Run("ovsdb-client", "backup", l.SB)}
	backedUp := time.Now()
	l.SetBackends(moved, "172.30.0.1:80", "10.244.1.4:80")
	l.SetBackends(emptied, "172.30.0.2:80", "")
	l.add(service("new", "172.30.0.4:80", l.AddPod().IPv4.String()+":80"))
	l.requireOK()
	now := l.saved()

	older := now.but(files{"nb": before["nb"], "sb": before["sb"]}).writtenAt(t, nil)
	requireDoubted(t, older, "made after the southbound database's file ends")
	assert.Equal(t, diff.Unknown, audit(t, older).Verdict)
	traced, err := ovnverify.Trace(t.Context(), older, "pod0", "demo/moved")
	require.NoError(t, err)
	assert.NotEqual(t, "broken", string(traced.Outcome), "%s", traced)
	requireDoubted(t, now.but(files{"nb": before["nb"]}).writtenAt(t, nil), "was saved before the other's last change")
	requireDoubted(t, now.but(files{"conf": before["conf"]}).writtenAt(t, nil), "was plugged in after conf.db ends")
	assert.Empty(t, errorsOf(now.but(files{"sb": before["sb"]}).check(t)))

	unplugged := l.dumpEarly(50*time.Millisecond, func() { l.Unplug(l.Pod(1)) })
	unplugged.files = now.but(files{"conf": unplugged.files["conf"]})
	report := check(t, unplugged.inFolder(t))
	assert.Empty(t, errorsOf(report), "a pod went before conf.db was saved: %s", report)

	// A backup has no history, so the flows' ages and the files' times must tell.
	later := backedUp.Add(time.Hour)
	times := map[string]time.Time{"nb": backedUp, "sb": backedUp, "flows": later, "groups": later}
	requireDoubted(t, now.but(backups).writtenAt(t, times), "made after the southbound database's file ends")
	requireDoubted(t, files{"nb": now["nb"], "sb": backups["sb"]}.writtenAt(t, nil), "was saved before the other's")
}

func TestAStaleFlowStaysAnErrorBesideLaterOnes(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("postgres", "172.30.0.1:5432", "10.244.1.4:5432"))
	want := errorsOf(l.check())
	require.NotEmpty(t, want)
	backups := files{"nb": l.Run("ovsdb-client", "backup", l.NB), "sb": l.Run("ovsdb-client", "backup", l.SB)}
	assert.Equal(t, want, errorsOf(l.saved().but(backups).check(t)), "its row was only compacted away")
	l.OFCtl("add-flow", "br-int", "cookie=0x12345678,table=8,priority=1,metadata=0x99,actions=drop")
	assert.Equal(t, want, errorsOf(l.saved().check(t)))
}

func TestObjectsOfAnotherMomentAreNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(sampleService)
	list := fixture.List(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", "10.244.1.4:8080"))
	createdAt := func(at time.Time) files {
		return l.saved().but(files{"objects.json": strings.ReplaceAll(list, "2026-01-01T00:00:00Z", at.UTC().Format(time.RFC3339))})
	}
	past := time.Now().Add(-time.Hour)
	assert.Equal(t, diff.Broken, createdAt(past).check(t).Verdict)
	requireDoubted(t, createdAt(time.Now().Add(time.Hour)).writtenAt(t, nil), "the Service changed after the node's files")
	requireDoubted(t, createdAt(past).writtenAt(t, map[string]time.Time{"objects.json": past}), "objects were saved before")
}

func TestServicesThatWereListedByNameProveNoDeletion(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(sampleService, service("db", "172.30.0.11:80", "10.244.1.3:8080"))
	db, slice := fixture.Service("demo/db", "172.30.0.11"), fixture.Slice("demo/db", "10.244.1.3:8080")
	saved := l.saved()
	with := func(objects string) *diff.Report {
		config := saved.writtenAt(t, nil)
		config.From = append(config.From, files{"objects": objects}.folder(t))
		return check(t, config)
	}
	assert.Equal(t, diff.Broken, with("$ kubectl get svc,endpointslices -n demo -o json\n"+fixture.List(db, slice)).Verdict)
	for _, objects := range []string{
		fixture.List(db),
		"$ kubectl get svc db -n demo -o json\n" + fixture.List(db, slice),
		"$ kubectl get svc/db endpointslice/db-m9lng -n demo -o json\n" + fixture.List(db, slice),
		"$ kubectl get svc,endpointslices -n demo -l 'app!=web' -o json\n" + fixture.List(db, slice),
	} {
		report := with(objects)
		assert.Empty(t, errorsOf(report), objects)
		assert.Contains(t, report.String(), "objects-partial", objects)
	}
}

func TestNodesThatWereSavedAroundAChangeDoNotDiffer(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(sampleService)
	saved := files{}
	save := func(name string, read func(suffix string) string) {
		for _, suffix := range []string{"nb", "sb"} {
			saved[name+"_"+suffix+"db"] = string(fixture.Renamed([]byte(read(suffix)), l.Name, name))
		}
	}
	backup := func(suffix string) string {
		return l.Run("ovsdb-client", "backup", map[string]string{"nb": l.NB, "sb": l.SB}[suffix])
	}
	save("node1", backup)
	save("node2", backup)
	l.SetBackends(sampleService, sampleVIP, "10.244.1.4:8080")
	l.Sync()
	save("node3", func(suffix string) string { return l.saved()[suffix] })
	report, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: saved.writtenAt(t, nil)})
	require.NoError(t, err)
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Contains(t, fmt.Sprint(report.Findings), "changed between the saving of node3 and node1")
}

func TestFiltersAndCutsWithoutAMarkGiveNoError(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.AddOutside()
	for i := range 4 {
		l.add(service(fmt.Sprint("web", i), fmt.Sprintf("172.30.0.%d:80", i+1), fmt.Sprintf("10.244.1.4:808%d", i)))
	}
	l.add(service("outside", "172.18.0.30:80", "10.244.1.3:80"))
	l.Send(ovntest.Packet{To: "172.30.0.1:80"})
	saved := l.saved()
	assertNoError := func(name string, changes files) {
		config := saved.but(changes).writtenAt(t, nil)
		assert.Empty(t, errorsOf(check(t, config)), name)
		assert.Empty(t, errorsOf(audit(t, config)), name)
	}
	for _, word := range []string{"drop", "controller", "ct(", "arp", "icmp6", "udp", "group", "n_packets=0,"} {
		kept := slices.DeleteFunc(strings.SplitAfter(saved["flows"], "\n"), func(l string) bool { return strings.Contains(l, word) })
		assertNoError("grep -v "+word, files{"flows": strings.Join(kept, "")})
	}
	ascending := strings.SplitAfter(l.OFCtl("--sort", "dump-flows", "br-int"), "\n")
	descending := strings.SplitAfter(l.OFCtl("--rsort", "dump-flows", "br-int"), "\n")
	assert.Equal(t, diff.OK, saved.but(files{"flows": strings.Join(ascending, "")}).check(t).Verdict)
	for _, cut := range []int{1, 3, 8, 21} {
		assertNoError(fmt.Sprint("head -n -", cut), files{"flows": strings.Join(ascending[:len(ascending)-1-cut], "")})
		assertNoError(fmt.Sprint("tail -n +", cut+1), files{"flows": strings.Join(descending[cut:], "")})
	}

	// Another node gives two VIPs' groups each other's numbers.
	swapped := strings.NewReplacer(":8080", ":8081", ":8081", ":8080").Replace(saved["groups"])
	requireDoubted(t, saved.but(files{"groups": swapped}).writtenAt(t, nil), "the group dump is another node's")
	assert.Equal(t, diff.Broken, saved.but(files{"flows": saved["flows"] + "\n" + swapped, "groups": ""}).check(t).Verdict)
}
