package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// fakeKubectlVariable makes the test binary stand in for kubectl, since no
// container runtime is at hand. It names a folder with pods.json.
const fakeKubectlVariable = "OVNVERIFY_FAKE_KUBECTL"

// fakePods maps each node to the command prefix that enters it. A node with
// none has a pending pod.
type fakePods map[string][]string

func fakeKubectl(args []string) int {
	dir := os.Getenv(fakeKubectlVariable)
	var pods fakePods
	data, err := os.ReadFile(filepath.Join(dir, "pods.json"))
	if err != nil || json.Unmarshal(data, &pods) != nil {
		return 1
	}
	if log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(log, strings.Join(args, " "))
		log.Close()
	}
	switch line := strings.Join(args, " "); {
	case line == "get pods -n ovn-kubernetes -l app=ovnkube-node -o json":
		var items []string
		for node, enter := range pods {
			items = append(items, fmt.Sprintf(`{"metadata":{"name":"pod-%s"},"status":{"phase":%q},`+
				`"spec":{"nodeName":%[1]q,"containers":[{"name":"nb-ovsdb"},{"name":"ovnkube-controller"}]}}`, node, map[bool]string{true: "Running", false: "Pending"}[enter != nil]))
		}
		fmt.Printf(`{"items":[%s]}`, strings.Join(items, ","))
	case args[0] == "get":
		fmt.Fprintln(os.Stderr, "Error from server (Forbidden)")
		return 1
	case strings.HasPrefix(line, "exec -n ovn-kubernetes pod-") && strings.Contains(line, " -c ovnkube-controller -- "):
		argv := slices.Concat(pods[strings.TrimPrefix(args[3], "pod-")], args[7:])
		program, _ := exec.LookPath(argv[0])
		fmt.Fprintln(os.Stderr, syscall.Exec(program, argv, os.Environ()))
		return 1
	}
	return 0
}

func (pods fakePods) cluster(t *testing.T) (config ovnverify.ClusterConfig, log string) {
	t.Helper()
	data, err := json.Marshal(pods)
	require.NoError(t, err)
	dir := files{"pods.json": string(data)}.folder(t)
	t.Setenv(fakeKubectlVariable, dir)
	self, err := os.Executable()
	require.NoError(t, err)
	config.Kubernetes.Kubectl, config.Settle, config.Timeout = self, ovnverify.OneSample, 10*time.Second
	return config, filepath.Join(dir, "log")
}

func TestCluster(t *testing.T) {
	pods, saved := fakePods{"hangs": {"sh", "-c", "exec sleep 3600"}, "pending": nil}, files{}
	postgres := service("postgres", "172.30.0.1:5432", "10.244.1.4:5432")
	for _, name := range []string{"node1", "node2", "node10"} {
		l := start(t, ovntest.Config{Name: name})
		pods[name] = l.enter()
		if name == "node2" {
			l.StageStaleReject(postgres)
		} else {
			l.add(postgres)
		}
		for file, content := range l.saved() {
			saved[name+"/"+file] = content
		}
	}
	config, _ := pods.cluster(t)
	var progress []int
	config.Parallel, config.Progress = 2, func(done, _ int) { progress = append(progress, done) }
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, diff.Broken, report.Verdict)
	assert.Equal(t, []int{1, 2, 3, 4, 5}, progress)
	var text strings.Builder
	require.NoError(t, report.WriteText(&text, diff.TextOptions{}))
	for _, line := range []string{
		`BROKEN cluster: 1 of 5 nodes broken \(node2\), 2 not checked; ovn-controller is paused on node2\n`, `hangs +not checked .*no answer within 10s`, `pending +not checked +its pod pod-pending is Pending`,
		`node2 +broken +1 VIP, 1 broken`, `node10 +ok`, `punted demo/postgres \S+ on 1 of 5 nodes\n  on     node2\n`,
	} {
		assert.Regexp(t, line, text.String())
	}

	report, err = ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: ovnverify.Config{From: []string{files{"all.tar": saved.tar(t)}.folder(t)}}})
	require.NoError(t, err)
	require.NoError(t, report.WriteText(io.Discard, diff.TextOptions{}))
	verdicts := map[string]diff.Verdict{}
	for _, node := range report.Nodes {
		verdicts[node.Name] = node.Verdict
	}
	assert.True(t, maps.Equal(map[string]diff.Verdict{"node1": diff.OK, "node2": diff.Broken, "node10": diff.OK}, verdicts), "%v", report.Nodes)
}

func TestClusterReadsCentralDatabasesOnce(t *testing.T) {
	l := start(t, ovntest.Config{})
	remote := lab{l.StartRemote(), t}
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config, log := fakePods{"node1": l.enter(), "remote": remote.enter()}.cluster(t)
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, report.Verdict)
	commands, err := os.ReadFile(log)
	require.NoError(t, err)
	for table, reads := range map[string]int{"Load_Balancer": 1, "Port_Binding": 1, "Interface": 2} {
		assert.Equal(t, reads, strings.Count(string(commands), `"table":"`+table+`"`), table)
	}
}

func TestClusterWithNoNodeChecked(t *testing.T) {
	config, _ := fakePods{"node1": {"false"}}.cluster(t)
	_, err := ovnverify.CheckCluster(t.Context(), config)
	require.ErrorContains(t, err, "none of the 1 nodes could be checked")
	config.Kubernetes.Namespace = "elsewhere"
	_, err = ovnverify.CheckCluster(t.Context(), config)
	assert.ErrorContains(t, err, "Forbidden")
}

func TestNoNodeInTheEvidenceGoesUnnoticed(t *testing.T) {
	t.Parallel()
	saved := map[string]files{}
	for _, name := range []string{"node1", "node2"} {
		l := start(t, ovntest.Config{Name: name})
		l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
		saved[name] = l.saved()
	}
	first, archive := saved["node1"].but(files{"flows": "", "sos_commands/flows": saved["node1"]["flows"], "var/junk.gz": "\x1f\x8b\x08"}).under("sos-a"), compress(t, "gz", saved["node2"].tar(t))
	databases := files{"gathered/pod_nbdb": saved["node2"]["nb"], "gathered/pod_sbdb": saved["node2"]["sb"]}
	for row, more := range map[string]files{
		`b.tar.gz +not checked`:              {"sos-b.tar.gz": archive[:100]},
		`node2 +unknown`:                     databases,
		`node2 +not checked .*no northbound`: saved["node2"].but(files{"nb": ""}).under("sos-b"),
	} {
		report, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: ovnverify.Config{From: []string{first.but(more).folder(t)}}})
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, report.WriteText(&text, diff.TextOptions{}))
		assert.Equal(t, diff.Unknown, report.Verdict)
		assert.Regexp(t, row, text.String())
		assert.Regexp(t, "node1 +ok", text.String())
		assert.Len(t, report.Nodes, 2)
	}
	assert.Equal(t, "node1", first.but(databases).check(t).Chassis, "the one node with more than its databases is meant")
}

func TestNodeThatHangsInASharedReadHoldsUpNoOther(t *testing.T) {
	l := start(t, ovntest.Config{})
	remote := lab{l.StartRemote(), t}
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	// The second node starts only once the first hangs, and the first hangs until the second has its own rows.
	const hangs = `case "$*" in *Load_Balancer*) touch "$0/hung"; until [ -e "$0/read" ]; do sleep 0.01; done; touch "$0/released"; exit 1;; esac; exec "$@"`
	const follows = `until [ -e "$0/hung" ]; do sleep 0.01; done; case "$*" in *Load_Balancer*) touch "$0/read";; esac; exec "$@"`
	config, _ := fakePods{"remote": append(remote.enter(), "sh", "-c", hangs, l.Dir), "node1": append(l.enter(), "sh", "-c", follows, l.Dir)}.cluster(t)
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, report.Nodes[0].Verdict)
	assert.FileExists(t, filepath.Join(l.Dir, "released"))
}
