package apiserver

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/internal/test/guest"
	"github.com/ovnverify/ovnverify/ovntest"
)

const (
	controlPlane = "192.0.2.1"
	nodePod      = "ovnkube-node-worker2"
)

// startWithKubelet returns a cluster whose one node, worker2, is a guest that runs the pods of testdata/pods.yaml.
func startWithKubelet(t *testing.T) *Cluster {
	t.Helper()
	g := guest.New(t, "test-kubelet")
	g.MemoryMiB, g.Tap = 2560, addTap(t, g.Find("usr/bin/busybox"))
	c := start(t, controlPlane, "daemonset-controller")
	c.write("kubectl", fmt.Sprintf("#!/bin/sh\nKUBECONFIG=%q KUBECACHEDIR=%q KUBERC=off exec %q \"$@\"\n",
		c.Kubeconfig, c.path("cache"), c.path("real-kubectl")))
	c.pace = 5 * time.Second // each question takes the guest's one processor from what is awaited
	c.spawn("kube-scheduler", "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port", "0")

	g.AddModules("virtio_net", "overlay")
	g.AddPrograms("containerd", "containerd-shim-runc-v2", "ctr", "runc", "bash")
	g.AddProgram("usr/bin/kubelet", filepath.Join(os.Getenv("OVNVERIFY_KUBELET_PREFIX"), "bin", "kubelet"))
	g.AddFile("opt/cni/ovn", "testdata/cni.sh")
	g.AddFile("opt/cni/loopback", "testdata/cni.sh")
	g.AddFile("images/ovnverify.tar", filepath.Join(fixture.Root(), "dist", "ovnverify-image.tar"))
	g.Add("images/base.tar", baseImage(t, read(t, g.Find("usr/bin/busybox"))))
	g.Add("etc/kubeconfig", []byte(c.Run("config", "view", "--flatten", "--minify")))
	g.Add("etc/ovnnb_db.db", northbound(t))
	console, err := os.Create(c.path("console.log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		if text := read(t, console.Name()); t.Failed() {
			t.Logf("end of the guest's console:\n%s", text[max(0, len(text)-8000):])
		}
		console.Close()
	})
	g.Start(string(read(t, "testdata/node.sh")), console)

	// The kubelet admits no pod until it has said how many fit.
	c.Run("wait", "--for=create", "node/worker2", "--timeout=15m")
	c.Run("wait", "--for=condition=Ready", "node/worker2", "--timeout=15m")
	c.AddNode("worker2")
	c.Apply(namespaceObject("ovn-kubernetes") + namespaceObject("shop"))
	c.Apply(string(read(t, "testdata/pods.yaml")))
	c.AddService("shop/web", "10.96.0.20")
	c.AddService("shop/db", "10.96.0.21")
	c.Run("wait", "--for=condition=Ready", "pods", "--all", "--all-namespaces", "--timeout=15m")
	return c
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// addTap makes the only link of the test's network namespace, so that nothing has a route out.
func addTap(t *testing.T, busybox string) (name string) {
	t.Helper()
	links, err := net.Interfaces()
	require.NoError(t, err)
	require.Len(t, links, 1, `the test needs an empty network namespace, as "make test-kubelet" gives it`)
	name = "tap0"
	for _, args := range [][]string{
		{"tunctl", "-t", name}, {"ip", "address", "add", controlPlane + "/24", "dev", name},
		{"ip", "link", "set", name, "up"}, {"ip", "link", "set", "lo", "up"},
	} {
		out, err := exec.CommandContext(t.Context(), busybox, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	return name
}

var db = ovntest.Service{Name: "shop/db", VIPs: map[string]string{"10.96.0.21:80": ""}}

// northbound returns the node's database, in which shop/db has no backend yet.
func northbound(t *testing.T) []byte {
	t.Helper()
	n := fixture.Node(t, ovntest.Config{Name: "worker2"})
	for i, port := range []string{"shop_web-1", "shop_db-0"} {
		ip := n.Pod(i).IPv4
		n.NBCtl("set", "Logical_Switch_Port", n.Pod(i).Name, "name="+port,
			fmt.Sprintf(`addresses="0a:58:0a:f4:01:%02x %s"`, ip.As4()[3], ip))
	}
	n.AddServices(db,
		ovntest.Service{Name: "shop/web", VIPs: map[string]string{"10.96.0.20:80": "10.244.1.3:8080"}},
		ovntest.Service{Name: "default/kubernetes", VIPs: map[string]string{"10.96.0.1:443": ""}})
	return []byte(n.Run("ovsdb-client", "backup", n.NB))
}

// baseImage only sleeps, and has the links that programs in a mounted /usr need. It is in "docker save"'s format.
func baseImage(t *testing.T, busybox []byte) []byte {
	t.Helper()
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	for _, folder := range []string{"bin", "lib", "lib64"} {
		require.NoError(t, files.WriteHeader(&tar.Header{Name: folder, Typeflag: tar.TypeSymlink, Linkname: "usr/" + folder}))
	}
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}))
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(busybox))}))
	_, err := files.Write(busybox)
	require.NoError(t, err)
	require.NoError(t, files.Close())
	return []byte(fixture.Files{
		"layer.tar":     layer.String(),
		"manifest.json": `[{"Config": "config.json", "RepoTags": ["localhost/base:latest"], "Layers": ["layer.tar"]}]`,
		"config.json": fmt.Sprintf(`{"os": "linux", "architecture": "amd64",
			"config": {"Cmd": ["/busybox", "sleep", "86400"], "Env": ["PATH=/usr/sbin:/usr/bin"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, sha256.Sum256(layer.Bytes())),
	}.Tar(t))
}

// onNode runs a shell script beside OVN's sockets, as an administrator.
func (c *Cluster) onNode(script string) string {
	c.tb.Helper()
	return c.Run("exec", "-n", "ovn-kubernetes", nodePod, "-c", "ovnkube-controller", "--", "sh", "-ec", script)
}

// awaitDB waits until what web-1 gets from shop/db, by a real socket, has a text.
func (c *Cluster) awaitDB(text string) {
	c.tb.Helper()
	c.Eventually(func(t *assert.CollectT) {
		answer, err := c.Try("", "exec", "-n", "shop", "web-1", "--", "bash", "-c", "cat </dev/tcp/10.96.0.21/80")
		assert.Contains(t, fmt.Sprint(answer, err), text)
	})
}
