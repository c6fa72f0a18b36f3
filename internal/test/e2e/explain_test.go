package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestExplainClaimsOnlyWhatItSaw(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.2:80", "10.244.1.3:80"))
	l.nb("lb-add loose 172.30.0.3:80 10.244.1.3:80")
	l.StageStaleReject(service("postgres", "172.30.0.1:5432", "10.244.1.4:5432"))
	saved := l.saved()

	assert.Contains(t, saved.explain(t, "loose"), `vips:"172.30.0.3:80"="10.244.1.3:80"`)
	noSouthbound := saved.but(files{"sb": ""}).explain(t, "demo/postgres")
	assert.Contains(t, noSouthbound, `vips:"172.30.0.1:5432"="10.244.1.4:5432"`)
	assert.Contains(t, noSouthbound, "controller(userdata=00.00.00.16")
	assert.NotContains(t, noSouthbound, "no logical flow")
	assert.NotContains(t, saved.but(files{"groups": ""}).explain(t, "demo/web"), "have 0")

	l.OFCtl("del-flows", "br-int", strings.TrimSuffix(l.metadata("node1"), ","))
	x, err := ovnverify.Explain(t.Context(), l.config(), "demo/web")
	require.NoError(t, err)
	assert.Contains(t, x.String(), "datapath-missing demo/web tcp 172.30.0.2:80 on node1")
	assert.Contains(t, x.String(), "ok demo/web tcp 172.30.0.2:80 on GR_node1")
}

func TestExplainFindsTheCauseInANoisyLog(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("postgres", "172.30.0.1:5432", "10.244.1.4:5432"))
	const stamp = "2026-01-01T00:00:00.000Z|00042|"
	failure := func(code string) string {
		return stamp + "ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1): " + code + "\n"
	}
	log := strings.Repeat(stamp+"poll_loop|INFO|wakeup\n", 5000) + failure("OFPGMFC_GROUP_EXISTS") + strings.Repeat(failure("OFPBFC_MSG_FAILED"), 1000)
	assert.Contains(t, l.saved().but(files{"ovn-controller/current.log": log}).explain(t, "demo/postgres"), "GROUP_EXISTS")

	config := l.config()
	config.ControllerLog = filepath.Join(files{"1.gz": compress(t, "gz", log)}.folder(t), "1.gz")
	x, err := ovnverify.Explain(t.Context(), config, "demo/postgres")
	require.NoError(t, err)
	assert.Contains(t, x.String(), "GROUP_EXISTS")
}
