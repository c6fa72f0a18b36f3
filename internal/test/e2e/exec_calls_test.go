package e2e

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// callsOf checks a node through exec, and returns the commands of each call.
func callsOf(t *testing.T, config ovnverify.Config, exec ovnverify.ExecFunc) (_ *diff.Report, calls []string) {
	t.Helper()
	var mu sync.Mutex
	config.Exec = func(ctx context.Context, argv []string, stdout io.Writer) error {
		mu.Lock()
		calls = append(calls, strings.Join(commandsIn(argv), "\n"))
		mu.Unlock()
		return exec(ctx, argv, stdout)
	}
	report := check(t, config)
	return report, calls
}

func TestExecTakesFewCalls(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.AddOutside()
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"), service("db", "172.30.0.2:80", "10.244.1.3:80"))
	once := ovnverify.Config{Settle: ovnverify.OneSample}
	asSSH := ovnverify.Command(append(l.enter(), "sh", "-c", `echo Welcome; eval "$*"`, "ssh")...)
	expect := func(config ovnverify.Config, exec ovnverify.ExecFunc, verdict diff.Verdict, most int) {
		t.Helper()
		report, calls := callsOf(t, config, exec)
		require.Equal(t, verdict, report.Verdict, report)
		t.Log(verdict, "in", len(calls), "calls")
		assert.LessOrEqual(t, len(calls), most, strings.Join(calls, "\n\n"))
	}
	expect(once, l.exec(nil), diff.OK, 5)
	expect(once, asSSH, diff.OK, 5)
	expect(ovnverify.Config{Service: "demo/web"}, l.exec(nil), diff.OK, 5)

	l.removeBucket(l.vipFlow("node1", "172.30.0.1:80"))
	expect(once, l.exec(nil), diff.Broken, 8)
	l.remove(l.vipFlow("node1", "172.30.0.2:80"))
	expect(once, l.exec(nil), diff.Broken, 8)
	expect(once, asSSH, diff.Broken, 8)
	l.OFCtl("del-flows", "br-int", "table=65")
	expect(once, l.exec(nil), diff.Broken, 8)
}

func TestExecNeedsNoShell(t *testing.T) {
	t.Parallel()
	l := startFaulty(t)
	report, calls := callsOf(t, ovnverify.Config{Settle: ovnverify.OneSample},
		func(ctx context.Context, argv []string, stdout io.Writer) error {
			if argv[0] == "sh" {
				return errors.New("executable file not found")
			}
			return l.exec(nil)(ctx, argv, stdout)
		})
	assert.Equal(t, errorsOf(l.check()), errorsOf(report))
	t.Log(len(calls), "calls")
}

func TestExecOnlyGlancesWhileAMismatchSettles(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"), service("db", "172.30.0.2:80", "10.244.1.3:80"))
	l.removeBucket(l.vipFlow("node1", "172.30.0.1:80"))
	isGlance := func(call string) bool { return strings.Contains(call, "cookie=") }

	report, calls := callsOf(t, ovnverify.Config{Settle: 3 * time.Second}, l.exec(nil))
	assert.Equal(t, errorsOf(l.check()), errorsOf(report))
	samples := strings.Count(strings.Join(calls, "\n"), "dump-group-stats")
	assert.LessOrEqual(t, samples, 2, "the first, and the one that decides")
	t.Log(len(calls), "calls")

	// Long before the hour is over, a glance sees the cure.
	glances := 0
	report, _ = callsOf(t, ovnverify.Config{Settle: time.Hour}, func(ctx context.Context, argv []string, stdout io.Writer) error {
		if isGlance(strings.Join(argv, " ")) {
			if glances++; glances == 2 {
				l.heal()
			}
		}
		return l.exec(nil)(ctx, argv, stdout)
	})
	assert.Equal(t, diff.OK, report.Verdict)
	assert.GreaterOrEqual(t, glances, 2)
}
