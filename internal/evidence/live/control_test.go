package live

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
)

// OpenShift 4.14 moved the daemons from the host's /var/run/ovn to /var/run/ovn-ic.
func TestADaemonIsAskedWhereItLastStarted(t *testing.T) {
	const left, current = "/var/run/ovn/ovn-controller.7.ctl", "/var/run/ovn-ic/ovn-controller.9.ctl"
	l := emptyNode(t, left, current)
	require.NoError(t, os.Chtimes(l.Root+left, time.Time{}, time.Now().Add(-time.Hour)))
	assert.Equal(t, l.Root+current, l.ovnDaemon("ovn-controller", localdb.DB{}).socket)
}

func TestADaemonIsAskedInTheFolderThatWasNamed(t *testing.T) {
	const named = "/sandbox/ovn-controller.7.ctl"
	l := emptyNode(t, named, "/var/run/ovn/ovn-controller.9.ctl")
	require.NoError(t, os.Chtimes(l.Root+named, time.Time{}, time.Now().Add(-time.Hour)))
	l.OVS = l.Root + "/sandbox"
	assert.Equal(t, l.Root+named, l.ovnDaemon("ovn-controller", localdb.DB{}).socket)
}

func TestARefusalSaysNothingOfForwarding(t *testing.T) {
	l := emptyNode(t)
	for name, c := range map[string]struct {
		reply string
		want  evidence.DaemonState
	}{
		"forwards": {`{"result":"handlers:1 revalidators:1","error":null}`, evidence.Running},
		"waits":    {`{"result":"ports:1","error":null}`, evidence.Paused},
		"refuses":  {`{"result":null,"error":"\"memory/show\" is not a valid command"}`, ""},
	} {
		d := daemon{name: "ovs-vswitchd", socket: l.Root + "/" + name}
		unendingPeer(t, d.socket, c.reply, "")
		assert.Equal(t, c.want, d.forwarding(t.Context()), name)
	}
}

func TestAControllerThatCannotAnswerIsNotAskedForItsRelease(t *testing.T) {
	var asked []string
	l := emptyNode(t)
	l.Remote = &exec.Node{Here: true, Timeout: time.Minute, Run: func(_ context.Context, argv []string, _ io.Writer) error {
		asked = append(asked, argv[len(argv)-1])
		return errors.New("terminating with signal 14 (Alarm clock)")
	}}
	state, _ := l.ovnDaemon("ovn-controller", localdb.DB{}).status(t.Context(), briefly, true)
	assert.Equal(t, evidence.Silent, state)
	assert.NotContains(t, asked, "version")
}
