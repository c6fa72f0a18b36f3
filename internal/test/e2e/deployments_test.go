package e2e

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovntest"
	"github.com/ovnverify/ovnverify/ovsflow"
)

func TestDiscoveryByEnvironment(t *testing.T) {
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	t.Setenv("OVS_RUNDIR", l.Dir)
	report := check(t, ovnverify.Config{})
	assert.Equal(t, diff.OK, report.Verdict)
	assert.Equal(t, "node1", report.Chassis)
	assert.Equal(t, report, check(t, ovnverify.Config{NB: "unix:ovnnb_db.sock", OVS: "unix:db.sock"}), "relative to the run folder")

	t.Setenv("OVN_RUNDIR", l.Dir)
	var in diff.Input
	var failures [3]error
	in.Intent, failures[0] = ovnnb.Read(t.Context(), ovnnb.Config{})
	in.Placement, failures[1] = ovnsb.Read(t.Context(), ovnsb.Config{})
	in.Dump, failures[2] = ovsflow.Read(t.Context(), "")
	require.NoError(t, errors.Join(failures[:]...))
	byHand, err := diff.Compare(in)
	require.NoError(t, err)
	assert.Equal(t, report.Summary, byHand.Summary)
}

func TestBridgeGivenByItsSocketKeepsItsPorts(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	config := l.config()
	config.Bridge = filepath.Join(l.Dir, "br-int.mgmt")
	in, err := ovnverify.Collect(t.Context(), config)
	require.NoError(t, err)
	assert.NotEmpty(t, in.Interfaces)
}

func TestHostNamesChooseAChassis(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.Pause(ovntest.Controller)
	l.Run("ovn-sbctl", "chassis-add", "other", "geneve", "192.0.2.9")
	l.Run("ovn-sbctl", "set", "Chassis", "node1", "hostname=worker.east", "--", "set", "Chassis", "other", "hostname=worker.west")
	config := l.config()
	config.Chassis = "worker.east"
	assert.Equal(t, "node1", check(t, config).Chassis)
	config.Chassis = "worker"
	_, err := ovnverify.Check(t.Context(), config)
	assert.ErrorIs(t, err, ovnverify.ErrAmbiguous)
}

func TestDiscoveryInTheUsualPlaces(t *testing.T) {
	l := start(t, ovntest.Config{})
	t.Setenv("OVS_RUNDIR", "")
	t.Setenv("OVN_RUNDIR", "")
	l.Run("ovs-vsctl", "--no-wait", "remove", "Open_vSwitch", ".", "external_ids", "ovn-remote")
	for name, folders := range map[string][2]string{
		"pod":            {"var/run/ovn", "var/run/openvswitch"},
		"OpenShift host": {"var/run/ovn-ic", "var/run/openvswitch"},
		"kind host":      {"var/run/openvswitch", "var/run/openvswitch"},
		"Kube-OVN CNI":   {"run/ovn", "run/openvswitch"},
		"debug pod":      {"host/run/ovn-ic", "host/run/openvswitch"},
	} {
		root, err := os.MkdirTemp(l.Dir, "")
		require.NoError(t, err)
		for i, socket := range []string{"ovnnb_db.sock", "ovnsb_db.sock", "db.sock", "br-int.mgmt"} {
			folder := filepath.Join(root, folders[i/2])
			require.NoError(t, os.MkdirAll(folder, 0o700))
			require.NoError(t, os.Symlink(filepath.Join(l.Dir, socket), filepath.Join(folder, socket)))
		}
		e, err := (&live.Live{Root: root, Timeout: time.Minute}).Read(t.Context(), evidence.Request{})
		require.NoError(t, err, name)
		assert.NotNil(t, e.Southbound, name)
		assert.Equal(t, "node1", e.Local.Chassis(), name)
	}
}

// serve starts a copy of the northbound database, and returns its TCP port.
func (l lab) serve(daemon ovntest.Daemon, file string, args ...string) string {
	l.t.Helper()
	l.Spawn(daemon, "ovsdb-server", append(args, file)...)
	var port string
	eventually(l.t, func(context.Context) error {
		log, err := os.ReadFile(filepath.Join(l.Dir, string(daemon)+".log"))
		if found := regexp.MustCompile(`listening on port (\d+)`).FindSubmatch(log); found != nil {
			port = string(found[1])
			return nil
		}
		return fmt.Errorf("%s is not listening: %w", daemon, err)
	})
	return port
}

func (l lab) copyOfNorthbound(name string) string {
	l.t.Helper()
	path := filepath.Join(l.Dir, name)
	require.NoError(l.t, os.WriteFile(path, []byte(l.Run("ovsdb-client", "backup", l.NB, "OVN_Northbound")), 0o600))
	return path
}

func TestRaftWithAMemberDown(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	var members []string
	for i := range 3 {
		name := fmt.Sprint("raft", i)
		file, peer := filepath.Join(l.Dir, name+".db"), "unix:"+filepath.Join(l.Dir, name+".peer")
		if i == 0 {
			l.Run("ovsdb-tool", "create-cluster", file, l.copyOfNorthbound("copy.db"), peer)
		} else {
			l.Run("ovsdb-tool", "join-cluster", file, "OVN_Northbound", peer, "unix:"+filepath.Join(l.Dir, "raft0.peer"))
		}
		members = append(members, "tcp:[127.0.0.1]:"+l.serve(ovntest.Daemon(name), file, "--remote=ptcp:0:127.0.0.1"))
		l.Run("ovsdb-client", "--timeout=60", "wait", members[i], "OVN_Northbound", "connected")
	}
	l.Stop("raft1")
	mute, _ := l.faultyPeer("mute", "ovnnb_db.sock", 0, true)
	direct := l.config()
	direct.NB = strings.Join([]string{members[1], members[2], members[0]}, ",")
	throughTools := direct
	throughTools.Exec = l.exec(nil)
	for _, config := range []ovnverify.Config{direct, throughTools} {
		config.NB = "unix:" + mute + "," + config.NB
		report := check(t, config)
		assert.Equal(t, diff.OK, report.Verdict)
		assert.Contains(t, strings.Join(report.Notes, " "), "raft follower")
	}

	// Alone, a member can no longer vouch for its rows.
	l.Stop("raft0")
	for _, config := range []ovnverify.Config{direct, throughTools} {
		eventually(t, func(ctx context.Context) error {
			if _, err := ovnverify.Check(ctx, config); err == nil || !strings.Contains(err.Error(), "cut off from its cluster") {
				return fmt.Errorf("still answers: %w", err)
			}
			return nil
		})
	}
}

func TestKubeOVNVariables(t *testing.T) {
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	t.Setenv("OVN_NB_SERVICE_HOST", "127.0.0.1")
	t.Setenv("OVN_NB_SERVICE_PORT", l.serve("central", l.copyOfNorthbound("copy.db"), "--remote=ptcp:0:127.0.0.1"))
	l.Stop(ovntest.NorthboundDB)
	assert.Equal(t, 1, check(t, ovnverify.Config{OVS: l.OVS}).Summary.VIPs)
}

// issue writes NAME.key and NAME.crt, signed by the authority or else by itself.
func issue(t *testing.T, path string, authority *keyPair, dnsNames ...string) *keyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	pair := &keyPair{key, &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: filepath.Base(path)}, DNSNames: dnsNames,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: authority == nil, BasicConstraintsValid: true,
	}}
	if authority == nil {
		authority = pair
	}
	certificate, err := x509.CreateCertificate(rand.Reader, pair.template, authority.template, key.Public(), authority.key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	require.NoError(t, os.WriteFile(path+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return pair
}

type keyPair struct {
	key      *ecdsa.PrivateKey
	template *x509.Certificate
}

func TestTLS(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	in := func(name string) string { return filepath.Join(l.Dir, name) }
	authority := issue(t, in("ca"), nil)
	issue(t, in("stranger"), nil)
	issue(t, in("client"), authority)
	issue(t, in("named"), authority, "ovn")
	issue(t, in("nameless"), authority)
	address := map[string]string{}
	for _, server := range []string{"named", "nameless"} {
		address[server] = "ssl:127.0.0.1:" + l.serve(ovntest.Daemon(server), l.copyOfNorthbound(server+".db"), "--remote=pssl:0:127.0.0.1",
			"--private-key="+in(server+".key"), "--certificate="+in(server+".crt"), "--ca-cert="+in("ca.crt"))
	}
	for _, c := range []struct {
		server, client, ca, name string
		chainOnly                bool
		fails                    string
	}{
		{server: "named", ca: "ca", name: "ovn"},
		{server: "nameless", ca: "ca", chainOnly: true},
		{server: "named", ca: "ca", fails: "verify the chain only"},
		{server: "nameless", ca: "ca", name: "ovn", fails: "verify the chain only"},
		{server: "nameless", ca: "stranger", chainOnly: true, fails: "unknown authority"},
		{server: "nameless", ca: "none"},
		{server: "nameless", ca: "none", client: "stranger", fails: "check the key, the certificate"},
		{server: "named", ca: "absent", fails: "absent.crt"},
	} {
		config := l.config()
		config.NB = address[c.server]
		client := in(cmp.Or(c.client, "client"))
		config.TLS = ovnverify.TLS{PrivateKey: client + ".key", Certificate: client + ".crt", CACert: in(c.ca + ".crt"), ServerName: c.name, ChainOnly: c.chainOnly}
		if c.ca == "none" {
			config.TLS.CACert = c.ca
		}
		err := ovnverify.ExpectConsistent(t.Context(), config)
		if c.fails != "" {
			require.ErrorContains(t, err, c.fails)
			continue
		}
		require.NoError(t, err)
		config.Exec = l.exec(nil)
		require.NoError(t, ovnverify.ExpectConsistent(t.Context(), config))
	}
}
