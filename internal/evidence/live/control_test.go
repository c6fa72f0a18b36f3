package live

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
