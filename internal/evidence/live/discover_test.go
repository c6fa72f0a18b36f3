package live

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// emptyNode has only these files, and none of the machine's variables.
func emptyNode(t *testing.T, files ...string) *Live {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OVN_") || name == "OVS_RUNDIR" || name == "ENABLE_SSL" {
			t.Setenv(name, "")
		}
	}
	root, err := os.MkdirTemp("", "ovn") // t.TempDir's names overflow a socket's address
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(root)) })
	for _, file := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(root+file), 0o700))
		require.NoError(t, os.WriteFile(root+file, nil, 0o600))
	}
	return &Live{Root: root, Timeout: time.Minute}
}

func candidatesOf(t *testing.T, l *Live, database, ovnRemote string) []string {
	t.Helper()
	local := func() (localdb.DB, error) {
		return localdb.ParseListing(strings.NewReader(`external_ids : {ovn-remote="` + ovnRemote + `", system-id=node1}` + "\n"))
	}
	return slices.DeleteFunc(slices.Collect(l.candidates(t.Context(), database, local)), func(address string) bool { return address == "" })
}

func TestLocalSocketsComeBeforeWhatTheControllerUses(t *testing.T) {
	l := emptyNode(t)
	all := candidatesOf(t, l, tables.SouthboundDB, "tcp:192.0.2.1:6642")
	assert.Equal(t, "unix:"+l.Root+"/var/run/ovn/ovnsb_db.sock", all[0])
	assert.Contains(t, all, "unix:"+l.Root+"/host/run/ovn-ic/ovnsb_db.sock")
	assert.Equal(t, "tcp:192.0.2.1:6642", all[len(all)-1])
}

func TestSandboxIsNeverCheckedAgainstTheHost(t *testing.T) {
	l := emptyNode(t)
	t.Setenv("OVN_RUNDIR", "/sandbox/ovn")
	t.Setenv("OVS_RUNDIR", "/sandbox/ovs")
	assert.Equal(t, []string{"unix:/sandbox/ovn/ovnnb_db.sock", "unix:/sandbox/ovs/ovnnb_db.sock", "ssl:192.0.2.1:9641"},
		candidatesOf(t, l, tables.NorthboundDB, "ssl:192.0.2.1:9642"))
	assert.Equal(t, []string{"unix:/sandbox/ovs/db.sock"}, candidatesOf(t, l, tables.LocalDB, ""))
}

func TestNorthboundBeside(t *testing.T) {
	for southbound, want := range map[string]string{
		"unix:/run/ovn/ovnsb_db.sock":               "unix:/run/ovn/ovnnb_db.sock",
		"tcp:[2001:db8::1]:6642,tcp:192.0.2.1:6642": "tcp:[2001:db8::1]:6641,tcp:192.0.2.1:6641",
		"tcp:192.0.2.1:16642":                       "",
		"nonsense":                                  "",
	} {
		assert.Equal(t, want, northboundBeside(southbound))
	}
}

func TestKubeOVNAddresses(t *testing.T) {
	l, db := emptyNode(t), central[tables.NorthboundDB]
	for _, step := range [][3]string{
		{"OVN_NB_SERVICE_HOST", "192.0.2.1", "tcp:192.0.2.1:6641"},
		{"OVN_DB_IPS", "192.0.2.2, 2001:db8::2", "tcp:192.0.2.2:6641,tcp:[2001:db8::2]:6641"},
		{"ENABLE_SSL", "true", "ssl:192.0.2.2:6641,ssl:[2001:db8::2]:6641"},
		{"OVN_NB_ADDR", "tcp:192.0.2.3:1", "tcp:192.0.2.3:1"},
	} {
		t.Setenv(step[0], step[1])
		assert.Equal(t, step[2], l.kubeOVN(db))
	}
	l.Remote = &exec.Node{}
	assert.Empty(t, l.kubeOVN(db), "this machine's variables say nothing of another")
}

func TestSocketsAreFoundBesideTheSwitchDatabase(t *testing.T) {
	l := emptyNode(t, "/host/run/openvswitch/db.sock", "/var/run/ovn/nb.sock", "/other/db.sock")
	assert.Equal(t, l.Root+"/host/run/openvswitch/br-int.mgmt", l.BridgeSocket("br-int"))
	assert.Equal(t, "/x/br.mgmt", l.BridgeSocket("unix:/x/br.mgmt"))
	assert.Equal(t, "unix:"+l.Root+"/var/run/ovn/nb.sock,unix:absent.sock", l.absolute("unix:nb.sock,unix:absent.sock"))
	l.OVS = l.Root + "/other"
	assert.Equal(t, "unix:"+l.Root+"/other/db.sock", l.named(tables.LocalDB))
	assert.Equal(t, l.Root+"/other/br-int.mgmt", l.BridgeSocket("br-int"))
}

func TestADebugContainerFindsTheSocketsOfProcessOne(t *testing.T) {
	l := emptyNode(t, "/proc/1/root/run/openvswitch/db.sock")
	assert.Equal(t, l.Root+"/proc/1/root/run/openvswitch/br-int.mgmt", l.BridgeSocket("br-int"))
	assert.Contains(t, candidatesOf(t, l, tables.NorthboundDB, ""), "unix:"+l.Root+"/proc/1/root/var/run/ovn/ovnnb_db.sock")
	assert.Contains(t, l.logFolders(), l.Root+"/proc/1/root/var/log/ovn")
	assert.Len(t, emptyNode(t).roots(), 2, "where that root cannot be seen, messages should not name it")
}

func TestMicroOVNsSockets(t *testing.T) {
	const run = "/var/snap/microovn/common/run"
	l := emptyNode(t, run+"/switch/db.sock", run+"/ovn/ovnnb_db.sock", run+"/ovn/ovn-controller.7.ctl")
	assert.Equal(t, []string{"unix:" + l.Root + run + "/switch/db.sock"}, candidatesOf(t, l, tables.LocalDB, ""))
	assert.Equal(t, l.Root+run+"/switch/br-int.mgmt", l.BridgeSocket("br-int"))
	assert.Contains(t, candidatesOf(t, l, tables.NorthboundDB, ""), "unix:"+l.Root+run+"/ovn/ovnnb_db.sock")
	assert.Equal(t, l.Root+run+"/ovn/ovn-controller.7.ctl", l.ovnDaemon("ovn-controller", localdb.DB{}).socket)
}
