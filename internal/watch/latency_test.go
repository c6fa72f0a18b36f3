package watch

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

func TestLatencyRunsFromTheFirstChangeToTheLastFlow(t *testing.T) {
	web := netip.MustParseAddrPort("172.30.0.1:80")
	var l latencies
	asked := func(at int64) { l.add(mirror.Changes{Asked: map[netip.AddrPort]time.Time{web: time.Unix(at, 0)}}) }
	installed := func(at int64) {
		l.add(mirror.Changes{Installed: map[netip.Addr]time.Time{web.Addr(): time.Unix(at, 0)}})
	}
	judged := func(findings ...report.Finding) {
		l.judged(&check.Outcome{Pass: &analysis.Pass{}, Findings: findings})
	}

	asked(10)
	installed(11)
	judged(report.Finding{Check: vip.Check.Name, Severity: report.Error, Subject: expect.Subject{VIP: web.String()}})
	asked(12)
	installed(15)
	l.judged(&check.Outcome{Pass: &analysis.Pass{Target: expect.Target{Addresses: map[netip.Addr]bool{}}}})
	assert.Empty(t, l.measured, "it was wrong, and then it was not judged")
	judged()
	assert.Equal(t, []time.Duration{5 * time.Second}, l.measured)

	asked(20)
	judged()
	assert.Len(t, l.measured, 1, "that change needed no flow")
	asked(30)
	installed(31)
	judged(report.Finding{Check: vip.Check.Name, Kind: report.Unverified})
	assert.Len(t, l.measured, 1, "nothing shows that the bridge has it")
	assert.Empty(t, l.underWay)
}
