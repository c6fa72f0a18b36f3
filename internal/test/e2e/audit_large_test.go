package e2e

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// addRulesWithOnePeer adds ACLs that each give the flows of one address set a conjunction.
func (l lab) addRulesWithOnePeer(count int) {
	l.t.Helper()
	l.NBCtl("create", "Address_Set", "name=peers", "addresses=192.0.2.1,192.0.2.77")
	var words []string
	for i := range count {
		id, host := fmt.Sprint("@a", i), fmt.Sprintf("%d.%d", i/250, i%250+1)
		words = append(words, "--", "--id="+id, "create", "ACL", "direction=to-lport", "priority=1001", "action=allow",
			fmt.Sprintf(`match="ip4.src == $peers && ip4.dst == {10.9.%s, 10.10.%s}"`, host, host),
			"--", "add", "Logical_Switch", "node1", "acls", id)
		if i%250 == 0 || i == count-1 {
			l.NBCtl(words...)
			words = nil
		}
	}
}

func TestFlowTooLargeToDumpIsNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.Pause(ovntest.Controller)
	l.addRulesWithOnePeer(4086)
	l.NBCtl("--wait=sb", "sync")
	l.Resume(ovntest.Controller)
	l.Sync()
	require.Empty(t, l.flows("nw_src=192.0.2.77"))
	require.Contains(t, l.file(string(ovntest.Switch)+".log"), "excluded from the response")

	for name, config := range map[string]ovnverify.Config{
		"live": l.config(), "exec": {Exec: l.exec(nil), Settle: ovnverify.OneSample},
		"capture": recaptured(t, l.config()),
	} {
		assert.Equal(t, diff.OK, check(t, config).Verdict, name)
		report := audit(t, config)
		assert.Equal(t, diff.Unknown, report.Verdict, name)
		assert.Contains(t, messages(report), "too large to dump", name)
	}

	// With so long an interval, only the monitor can see the fault.
	pull, stop := iter.Pull(ovnverify.Watch(t.Context(), ovnverify.WatchConfig{Config: l.config(), Interval: time.Hour}))
	defer stop()
	update, _ := pull()
	require.NoError(t, update.Err)
	l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
	for len(update.Appeared) == 0 {
		update, _ = pull()
		require.NoError(t, update.Err)
	}

	// A flow of one rule is small enough, and so its loss is a fault.
	l.remove(l.flows("nw_dst=10.9.0.1,")...)
	assert.Contains(t, errorsOf(audit(t, l.config())), "logical-flow-missing node1")
}
