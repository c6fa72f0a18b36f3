package apiserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/guest"
)

// A Cluster is a running control plane, whose Services are in 10.96.0.0/16.
type Cluster struct {
	// Kubeconfig's current context is an administrator's.
	Kubeconfig string
	// Kubectl is the program to give ovnverify. It needs no environment, reads
	// Kubeconfig unless it is told otherwise, and can enter the pods of [Cluster.Join].
	Kubectl string

	tb       testing.TB
	bin, dir string
	// pace, if set, is the pause between the tries of Eventually.
	pace time.Duration
}

//go:embed kubectl.sh
var kubectlScript string

const patience = 5 * time.Minute

// Start brings a cluster up. It skips the test unless $OVNVERIFY_KUBE_PREFIX/bin
// has the programs, as it does under "make test-kube".
func Start(tb testing.TB) *Cluster {
	tb.Helper()
	return start(tb, "127.0.0.1")
}

// start serves the API on an address. Its context oncall is of a user in that group, who has no rights yet.
func start(tb testing.TB, address string, controllers ...string) *Cluster {
	tb.Helper()
	prefix := os.Getenv("OVNVERIFY_KUBE_PREFIX")
	if prefix == "" || testing.Short() {
		tb.Skip(`"make test-kube" runs this`)
	}
	c := &Cluster{tb: tb, bin: filepath.Join(prefix, "bin"), dir: tb.TempDir()}
	c.Kubeconfig, c.Kubectl = c.path("kubeconfig"), c.write("kubectl", kubectlScript)
	require.NoError(tb, os.Symlink(filepath.Join(c.bin, "kubectl"), c.path("real-kubectl")))

	ports, token := freePorts(tb, 3), rand.Text()
	oncall := rand.Text()
	store, key := "http://127.0.0.1:"+ports[0], c.write("accounts.key", newKey(tb))
	c.spawn("etcd", "--data-dir", c.path("etcd"), "--unsafe-no-fsync", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", "http://127.0.0.1:"+ports[1], "--initial-advertise-peer-urls", "http://127.0.0.1:"+ports[1],
		"--initial-cluster", "default=http://127.0.0.1:"+ports[1])
	c.spawn("kube-apiserver", "--etcd-servers", store, "--bind-address", address, "--advertise-address", address, "--secure-port", ports[2],
		"--endpoint-reconciler-type", "none", "--cert-dir", c.dir, "--authorization-mode", "RBAC",
		"--token-auth-file", c.write("tokens", token+",admin,1,system:masters\n"+oncall+",engineer,2,oncall\n"),
		"--allow-privileged", "--kubelet-preferred-address-types", "InternalIP",
		"--service-account-issuer", "ovnverify", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range", "10.96.0.0/16", "--disable-admission-plugins", "ServiceAccount")
	c.Run("config", "set-cluster", "test", "--server", "https://"+address+":"+ports[2], "--certificate-authority", c.path("apiserver.crt"))
	c.addContext("admin", token)
	c.addContext("oncall", oncall)
	c.Run("config", "use-context", "admin")
	c.Eventually(func(t *assert.CollectT) {
		_, err := c.Try("", "get", "service", "kubernetes")
		require.NoError(t, err)
	})
	controllers = append(controllers, "endpointslice-controller", "garbage-collector-controller")
	c.spawn("kube-controller-manager", "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port", "0",
		"--controllers", strings.Join(controllers, ","), "--kube-api-qps", "500")
	return c
}

// Account adds a context that acts as a ServiceAccount, and returns its name.
func (c *Cluster) Account(namespace, name string) string {
	c.tb.Helper()
	c.addContext(name, strings.TrimSpace(c.Run("create", "token", "-n", namespace, name)))
	return name
}

func (c *Cluster) addContext(name, token string) {
	c.tb.Helper()
	c.Run("config", "set-credentials", name, "--token", token)
	c.Run("config", "set-context", name, "--cluster", "test", "--user", name)
}

// Try runs kubectl with some standard input. Unlike the other methods, any goroutine may call it.
func (c *Cluster) Try(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(c.tb.Context(), c.Kubectl, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}

// Run runs kubectl and returns its output.
func (c *Cluster) Run(args ...string) string {
	c.tb.Helper()
	out, err := c.Try("", args...)
	require.NoError(c.tb, err)
	return out
}

// Apply creates or changes objects, given as JSON or YAML.
func (c *Cluster) Apply(objects string) {
	c.tb.Helper()
	_, err := c.Try(objects, "apply", "--server-side", "--force-conflicts", "-f", "-")
	require.NoError(c.tb, err)
}

// Eventually waits until a condition holds.
func (c *Cluster) Eventually(condition func(*assert.CollectT)) {
	c.tb.Helper()
	require.EventuallyWithT(c.tb, condition, patience, max(c.pace, 200*time.Millisecond))
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) write(name, content string) string {
	c.tb.Helper()
	require.NoError(c.tb, os.WriteFile(c.path(name), []byte(content), 0o700))
	return c.path(name)
}

// spawn runs a server until the test ends.
func (c *Cluster) spawn(program string, args ...string) {
	c.tb.Helper()
	log, err := os.Create(c.path(program + ".log"))
	require.NoError(c.tb, err)
	defer log.Close()
	cmd := exec.CommandContext(c.tb.Context(), filepath.Join(c.bin, program), args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{}, log, guest.DieWithParent()
	require.NoError(c.tb, cmd.Start())
	c.tb.Cleanup(func() {
		_ = cmd.Wait() // being killed is the normal end
		if text, err := os.ReadFile(log.Name()); err == nil && c.tb.Failed() {
			c.tb.Logf("end of %s.log:\n%s", program, text[max(0, len(text)-600):])
		}
	})
}

func freePorts(tb testing.TB, count int) (ports []string) {
	tb.Helper()
	for range count {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(tb, err)
		defer listener.Close()
		ports = append(ports, strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:"))
	}
	return ports
}

func newKey(tb testing.TB) string {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(tb, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}
