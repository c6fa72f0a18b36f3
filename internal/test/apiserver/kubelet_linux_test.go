package apiserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// TestWithAKubelet follows the manual on a node with a real kubelet and the kernel's datapath.
// Its steps share the node, and come in the order of an incident.
func TestWithAKubelet(t *testing.T) {
	c := startWithKubelet(t)
	c.awaitDB("refused") // rightly, and the flows that say so come back once it has a backend
	c.onNode(`ovs-ofctl -O OpenFlow15 dump-flows --no-stats br-int >/tmp/flows
		ovn-nbctl --wait=hv set Load_Balancer ` + db.LoadBalancer() + ` 'vips:"10.96.0.21:80"="10.244.1.4:8080"'
		ovs-ofctl -O OpenFlow15 replace-flows br-int /tmp/flows`)
	c.awaitDB("refused")

	admin, oncall := newDesk(t, c, "admin"), newDesk(t, c, "oncall")
	overlay := manualBlock(t, "resources: [../deploy/ovn-kubernetes")
	// Without the Prometheus Operator and a registry, only its first line applies.
	admin.must(t, fmt.Sprintf("mkdir mine; echo '%s' | head -n 1 >mine/kustomization.yaml", overlay))
	admin.must(t, manualBlock(t, "kubectl apply -k mine"))
	admin.must(t, manualBlock(t, "create clusterrolebinding"))

	t.Run("the watcher, and after its alert", oncall.testAfterAnAlert)
	c.Run("delete", "daemonset", "-n", "ovnverify", "ovnverify") // the other steps need the processor
	t.Run("a copy in the node's pod", oncall.testCopyInThePod)
	t.Run("a debug container", admin.testDebugContainer)
	t.Run("the incident, and its cure", oncall.testIncident)
	t.Run("a stale connection, and its cure", oncall.testStaleConnection)
}

// A desk is a user's shell, in a folder that has the checkout's deploy and the static binary.
type desk struct {
	*Cluster
	home string
	env  []string
}

func newDesk(t *testing.T, c *Cluster, user string) desk {
	t.Helper()
	home, bin := t.TempDir(), t.TempDir()
	binary := filepath.Join(fixture.Root(), "dist", "image", "ovnverify")
	require.NoError(t, os.Symlink(binary, filepath.Join(bin, "ovnverify")))
	require.NoError(t, os.Symlink(binary, filepath.Join(home, "ovnverify")))
	require.NoError(t, os.CopyFS(filepath.Join(home, "deploy"), os.DirFS(filepath.Join(fixture.Root(), "deploy"))))
	kubectl := fmt.Appendf(nil, "#!/bin/sh\nexec %q --context %s \"$@\"\n", c.Kubectl, user)
	require.NoError(t, os.WriteFile(filepath.Join(bin, "kubectl"), kubectl, 0o700))
	return desk{c, home, []string{"PATH=" + bin + ":/usr/bin:/bin"}}
}

// run tries again after a timeout, which an emulated node on a busy machine can cause.
func (d desk) run(t *testing.T, script string) (output string, status int) {
	t.Helper()
	timedOut := regexp.MustCompile(`(?i)timed out|i/o timeout|--timeout|deadline exceeded|and try again`)
	for range 3 {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = d.home, d.env
		out, _ := cmd.CombinedOutput() // the status tells
		output, status = string(out), cmd.ProcessState.ExitCode()
		t.Logf("$ %s\n%s[%d]", strings.TrimSpace(script), output, status)
		if !timedOut.MatchString(output) {
			break
		}
	}
	return output, status
}

func (d desk) must(t *testing.T, script string) string {
	t.Helper()
	output, status := d.run(t, script)
	require.Zero(t, status)
	return output
}

var fencedBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// manualBlock returns the manual's example that has a text, with this cluster's node as its own.
func manualBlock(t *testing.T, text string) string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(fixture.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, page := range pages {
		for _, block := range fencedBlock.FindAllStringSubmatch(string(read(t, page)), -1) {
			if strings.Contains(block[1], text) {
				return strings.NewReplacer("worker1", "worker2", "node1", "worker2").Replace(block[1])
			}
		}
	}
	t.Fatalf("the manual has no example with %q", text)
	return ""
}

// printed returns the commands that a report gives, and their labels.
func printed(report string) (commands map[string]string) {
	commands = map[string]string{}
	line := regexp.MustCompile(`(?m)^ *(\w+)  +(\S*(?:ovnverify|kubectl|ovn-appctl|ovs-appctl) .*)$`)
	for _, found := range line.FindAllStringSubmatch(report, -1) {
		commands[found[2]] = found[1]
	}
	return commands
}

// runPrinted runs all of a report's commands but the cure, each as place words it for the desk's shell.
func (d desk) runPrinted(t *testing.T, report string, place func(command string) string) {
	t.Helper()
	commands := printed(report)
	require.NotEmpty(t, commands)
	for command, label := range commands {
		if label != "cure" {
			output, _ := d.run(t, place(command))
			assert.Regexp(t, "BROKEN|Saved", output, command)
		}
	}
}

func (d desk) testAfterAnAlert(t *testing.T) {
	var capture string
	d.Eventually(func(t *assert.CollectT) {
		log, err := d.Try("", "logs", "-n", "ovnverify", "daemonset/ovnverify")
		require.NoError(t, err)
		found := regexp.MustCompile(`capture saved.* path=/captures/(\S+)`).FindStringSubmatch(log)
		require.NotNil(t, found, log)
		capture = found[1]
	})
	d.Run("wait", "--for=condition=Ready", "-n", "ovnverify", "pods", "--all", "--timeout=5m")
	output := d.must(t, strings.ReplaceAll(manualBlock(t, "proxy/report"), "FILE", capture))
	assert.Contains(t, output, "punted shop/db")
	assert.Contains(t, output, "with all connections")
	output, _ = d.run(t, "ovnverify check --from worker2.tar.gz || rm worker2.tar.gz")
	assert.Contains(t, output, "punted shop/db")
	assert.Contains(t, output, "with all connections", "the manifest gives it enough")
}

func (d desk) testCopyInThePod(t *testing.T) {
	built := regexp.MustCompile(`(?m)^.*go build.*\n`) // "make image" has done that
	// A WebSocket gives up on a node that takes a minute to read its input.
	const patient = "export KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false\n"
	report, status := d.run(t, patient+built.ReplaceAllString(manualBlock(t, "cat >/tmp/ovnverify"), ""))
	require.Equal(t, 1, status)
	assert.Contains(t, report, "punted shop/db")
	d.runPrinted(t, report, func(command string) string {
		return "kubectl exec -n ovn-kubernetes " + nodePod + " -c ovnkube-controller -- " + command
	})
}

// testDebugContainer reads the containers' logs, since attaching can miss the output of a short command.
func (d desk) testDebugContainer(t *testing.T) {
	debug, first, _ := strings.Cut(strings.TrimSpace(manualBlock(t, "kubectl debug -it")), " -- ")
	debug = strings.NewReplacer(" -it", "", "registry.example.com/ovnverify:v1", "localhost/ovnverify").Replace(debug)
	count := 0
	inDebugContainer := func(command string) string {
		count++
		return fmt.Sprintf(`pod=%s name=debug%d
			%s --image-pull-policy Never -c $name -- %s
			for try in $(seq 100); do
				kubectl logs -f -n ovn-kubernetes $pod -c $name 2>/dev/null | grep . && exit
				sleep 3
			done`, nodePod, count, debug, command)
	}
	report := d.must(t, inDebugContainer(first))
	require.Contains(t, report, "punted shop/db")
	d.runPrinted(t, report, inDebugContainer)
}

// testIncident compares only how each output begins, since the manual's cluster has three nodes.
func (d desk) testIncident(t *testing.T) {
	page := string(read(t, filepath.Join(fixture.Root(), "docs", "incident.md")))
	firstWords := regexp.MustCompile(`\A[# ]*\S*`)
	steps := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*)?)").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, steps)
	cures := map[string]string{}
	for _, step := range steps {
		command, shown := step[1], step[2]
		output, _ := d.run(t, command)
		assert.Equal(t, firstWords.FindString(shown), firstWords.FindString(output), command)
		for line, label := range printed(output) {
			cures[line] = label
		}
		if strings.HasPrefix(command, "kubectl exec") {
			assert.Equal(t, "cure", cures[command], "the manual's cure is the one that was printed")
			d.awaitDB("db-0")
			d.onNode("ovn-nbctl --wait=hv sync")
			d.Run("wait", "--for=condition=Ready", "-n", "ovn-kubernetes", "pod", nodePod, "--timeout=5m")
		}
	}
	restarts := "jsonpath={.status.containerStatuses[?(@.name=='ovn-controller')].restartCount}"
	assert.Equal(t, "1", d.Run("get", "pod", "-n", "ovn-kubernetes", nodePod, "-o", restarts))
}

func (d desk) testStaleConnection(t *testing.T) {
	awaitEntry := func(backend string) {
		d.Eventually(func(t *assert.CollectT) {
			assert.Contains(t, d.onNode("conntrack -L -p udp -d 10.96.0.53"), "src="+backend)
		})
	}
	d.onNode("ovn-nbctl --wait=hv lb-add logs 10.96.0.53:514 10.244.1.9:514 udp -- ls-lb-add worker2 logs")
	d.Run("exec", "-n", "shop", "web-1", "--", "bash", "-c",
		"while sleep 2; do echo; done >/dev/udp/10.96.0.53/514 2>/dev/null </dev/null &")
	awaitEntry("10.244.1.9")
	d.onNode("ovn-nbctl --wait=hv --may-exist lb-add logs 10.96.0.53:514 10.244.1.4:514 udp")

	report, status := d.run(t, "ovnverify check --pod shop/web-1")
	require.Equal(t, 1, status)
	assert.Contains(t, report, "with the client's connections")
	assert.Contains(t, report, "of the pod shop/web-1")
	for command, label := range printed(report) {
		if label == "cure" {
			d.must(t, command)
		}
	}
	awaitEntry("10.244.1.4")
	d.must(t, "ovnverify check --pod shop/web-1")
}
