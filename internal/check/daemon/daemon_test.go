package daemon

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

const (
	guard   = "ovn-match-northd-version=true"
	started = "2026-01-01T11:50:00.000Z|00001|main|INFO|OVN internal version is : [25.03.0-20.41.0-77.6]"
	refused = "2026-01-01T11:59:00.000Z|00002|ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1): "
)

// A node has a bridge, and an ovn-northd of 25.03.0.
type node struct {
	// settings are Open vSwitch's external_ids, and release and state ovn-controller's.
	settings, release string
	state             evidence.DaemonState
	log               []string
	// movedStages have default flows of another ovn-northd's.
	movedStages int
}

func (n node) evidence(t *testing.T) *evidence.Evidence {
	t.Helper()
	e := sample.Node(t, "switch sw\noption northd_internal_version 25.03.0-20.41.0-77.6\nflow sw lb 1 ip => drop")
	for i := range e.Placement.Stages {
		stage := &e.Placement.Stages[i]
		stage.Cookies = []uint32{1}
		for _, f := range e.Bridge.Tables[stage.Table] {
			f.Cookie = 1
			if int(stage.Table) < 8+n.movedStages {
				f.Cookie = 2
			}
		}
	}
	var err error
	e.Local, err = localdb.ParseListing(strings.NewReader(fmt.Sprintf("external_ids : {system-id=node1, %s}\n", n.settings)))
	require.NoError(t, err)
	e.ControllerRelease, e.ControllerState = n.release, n.state
	e.Log, e.Time = n.log, time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	return e
}

func TestWhichBridgesAreFromBeforeAnUpgrade(t *testing.T) {
	for outdated, nodes := range map[bool][]node{
		true: {
			{settings: guard, release: "23.03.1"},
			{settings: guard, release: "25.03.2"},
			{settings: guard, movedStages: 9},
			{movedStages: 9}, // ovn-controller was away when ovn-northd was upgraded
		},
		false: {
			{settings: guard, release: "25.03.0"},
			{settings: guard, release: "26.03.1"}, // the bridge is still of this ovn-northd's flows
			{release: "23.03.1"},                  // it installs what it can parse
			{movedStages: 3},
		},
	} {
		for _, n := range nodes {
			result := sample.Run(n.evidence(t), expect.Target{}, Upgrade)
			assert.Equal(t, outdated, result.Distrusts != 0, "%+v", n)
			assert.Equal(t, outdated, sample.Found(result) == "unverified? finish-upgrade", "%+v", n)
		}
	}
}

func TestWhatToDoInsteadOfARestart(t *testing.T) {
	for want, nodes := range map[string][]node{
		"": {
			{}, {release: "26.03.1", state: evidence.Running}, {settings: guard, log: []string{started}},
			{log: []string{refused + "OFPGMFC_GROUP_EXISTS", refused + "OFPBFC_MSG_FAILED"}},
			{log: []string{refused + "OFPBAC_BAD_OUT_GROUP"}},
			{log: []string{refused + "OFPFMFC_TABLE_FULL", started}},
			{log: []string{strings.Replace(refused, "T11", "T09", 1) + "OFPFMFC_TABLE_FULL"}},
		},
		"look-at-refusal": {
			{log: []string{started, refused + "NXBAC_CT_DATAPATH_SUPPORT", refused + "OFPBFC_MSG_FAILED"}},
			{log: []string{refused + "OFPGMFC_OUT_OF_GROUPS"}, state: evidence.Busy},
		},
		"finish-upgrade": {
			{release: "23.03.1"}, {settings: guard, release: "26.03.1"}, {release: "24.09.0", state: evidence.Stopped},
		},
		"set-settings":              {{settings: "ovn-remote=unix:sb, ovn-encap-ip=192.0.2.1"}},
		"look-for-version-mismatch": {{settings: guard}},
		"start-controller":          {{state: evidence.Stopped, log: []string{refused + "OFPFMFC_TABLE_FULL"}}},
		"wait-for-controller":       {{state: evidence.Busy}, {state: evidence.Starting}},
		"look-at-silent-controller": {{state: evidence.Silent}},
		"reconnect-controller":      {{state: evidence.Disconnected}},
	} {
		for _, n := range nodes {
			assert.Equal(t, want, Advise(n.evidence(t)).Instead.ID, "%+v", n)
		}
	}
}

func TestWhatIsSaidOfTheDaemons(t *testing.T) {
	for want, daemons := range map[string][]evidence.Daemons{
		"": {
			{}, {ControllerState: evidence.Running, NorthdState: evidence.Running},
			{ControllerState: evidence.Busy, NorthdState: evidence.Silent},
		},
		"daemon-down? start-controller":  {{ControllerState: evidence.Stopped}},
		"daemon-down? resume-controller": {{ControllerState: evidence.Paused}},
		"daemon-down? start-northd":      {{NorthdState: evidence.Stopped}},
		"daemon-down? continue-process":  {{ControllerState: evidence.Suspended}, {NorthdState: evidence.Suspended}},
		"daemon-down? look-at-container": {{DownContainers: []string{"ovnkube-controller"}}},
	} {
		for _, d := range daemons {
			e := node{}.evidence(t)
			e.Daemons = d
			assert.Equal(t, want, sample.Found(sample.Run(e, expect.Target{}, Check)), "%+v", d)
		}
	}
	waits := node{settings: guard, release: "23.03.1", state: evidence.Running}.evidence(t)
	assert.Equal(t, "daemon-down? finish-upgrade", sample.Found(sample.Run(waits, expect.Target{}, Check)))
}
