package watch

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
)

// A timeline feeds a tally that settles in ten seconds.
type timeline struct {
	tally
	latest *check.Outcome
}

func newTimeline() *timeline {
	return &timeline{tally: tally{Tracker: settle.Tracker{Settle: 10 * time.Second}, fullOnly: map[string]bool{"audit": true}}}
}

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// add takes "full", "node" or an address for what was judged, and returns what is shown.
func (l *timeline) add(at int, judged string, findings ...report.Finding) []string {
	l.latest = &check.Outcome{Pass: &analysis.Pass{Node: &expect.Node{}}, Findings: findings}
	if addr, err := netip.ParseAddr(judged); err == nil {
		l.latest.Pass.Target.Addresses = map[netip.Addr]bool{addr: true}
	}
	l.tally.add(second(at), l.latest, judged == "full")
	var shown []string
	for _, f := range l.findings() {
		shown = append(shown, fmt.Sprint(f.Kind, " ", f.VIP))
	}
	slices.Sort(shown)
	return shown
}

func found(kind report.Kind, vip string, have ...string) report.Finding {
	f := report.Finding{Kind: kind, Severity: kind.Row().Severities[0], Subject: expect.Subject{VIP: vip, Datapath: "sw"}}
	f.Have = have
	return f
}

func TestTallySettlesEachFindingByItself(t *testing.T) {
	l, a, b := newTimeline(), found(report.Dropped, "10.0.0.1:80"), found(report.Punted, "10.0.0.2:80")
	assert.Empty(t, l.add(0, "full", a))
	assert.True(t, l.isEarly(second(4), l.latest))
	assert.False(t, l.isEarly(second(5), l.latest))
	assert.Empty(t, l.add(3, "10.0.0.2", b))
	assert.Equal(t, 1, l.undecided(second(0)))
	assert.Equal(t, second(10), l.next(false))
	addresses, node := l.due(second(10))
	assert.Equal(t, "[10.0.0.1] false", fmt.Sprint(addresses, node))

	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(10, "10.0.0.1", a))
	assert.Zero(t, l.undecided(second(0)))
	assert.Equal(t, 1, l.latest.CountWithoutRow(l.findings()), "it has no row")
	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(11, "10.0.0.2"), "the one passed, and the other was not judged")
	assert.Zero(t, l.next(false))
	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(60, "full", a), "it need not settle again")
	assert.Empty(t, l.add(61, "node"))
}

func TestTallyCallsWhatKeepsChangingConverging(t *testing.T) {
	l := newTimeline()
	differs := func(n int) report.Finding { return found(report.Dropped, "10.0.0.1:80", fmt.Sprint("10.1.0.", n)) }
	for _, at := range []int{0, 8, 16} {
		assert.Empty(t, l.add(at, "10.0.0.1", differs(at)))
	}
	assert.Equal(t, second(20), l.next(false))
	assert.Equal(t, []string{"converging 10.0.0.1:80"}, l.add(20, "10.0.0.1", differs(16)))
	assert.Zero(t, l.undecided(second(0)))
	assert.Equal(t, second(26), l.next(false))
	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(26, "10.0.0.1", differs(16)))
}

func TestTallyHoldsBackWarningsOnlyBetweenFullComparisons(t *testing.T) {
	l, warning, empty := newTimeline(), found(report.DuplicateVIP, "10.0.0.1:80"), found(report.NoBackends, "10.0.0.1:81")
	assert.Equal(t, []string{"no-backends 10.0.0.1:81"}, l.add(0, "10.0.0.1", warning, empty))
	assert.Equal(t, []string{"duplicate-vip 10.0.0.1:80"}, l.add(1, "full", warning))
	assert.Equal(t, []string{"duplicate-vip 10.0.0.1:80"}, l.add(2, "10.0.0.1", warning))
	assert.Zero(t, l.next(false))
}

func TestTallyKeepsAnErrorThatAWorseOneHides(t *testing.T) {
	l, dropped, wiped := newTimeline(), found(report.Dropped, "10.0.0.1:80"), found(report.DatapathMissing, "")
	l.add(0, "full", dropped)
	l.add(10, "10.0.0.1", dropped)
	assert.False(t, l.suffices(&check.Outcome{Findings: []report.Finding{wiped}}))
	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(11, "node", wiped))
	assert.True(t, l.suffices(l.latest) && l.hasNodeFindings())
	assert.Equal(t, []string{"dropped 10.0.0.1:80"}, l.add(12, "10.0.0.1", wiped))
	_, node := l.due(second(21))
	assert.True(t, node)
	assert.Equal(t, []string{"datapath-missing "}, l.add(21, "node", wiped))
}

func TestTallyLeavesSomeFindingsToFullComparisons(t *testing.T) {
	l, audited, orphan := newTimeline(), found(report.FlowMissing, ""), found(report.OrphanGroup, "")
	audited.Check = "audit"
	assert.Empty(t, l.add(0, "node", orphan))
	assert.Equal(t, []string{"orphan-group "}, l.add(1, "full", audited, orphan))
	assert.Equal(t, []string{"orphan-group "}, l.add(2, "node"))
	assert.Zero(t, l.next(false))
	assert.Equal(t, second(11), l.next(true))
	assert.Equal(t, []string{"flow-missing "}, l.add(11, "full", audited))
}

func TestTallyDoesNotBlameANorthdThatWorks(t *testing.T) {
	for last, layer := range map[string]report.Layer{"first": report.Southbound, "second": report.OpenFlow} {
		l, f := newTimeline(), found(report.Dropped, "10.0.0.1:80")
		f.Layer = report.Southbound
		for i, flow := range []string{"", "first", last} {
			f.LogicalFlow = flow
			l.add(5*i, "10.0.0.1", f)
		}
		assert.Equal(t, layer, l.findings()[0].Layer)
		assert.Equal(t, layer == report.Southbound, l.next(false).Equal(second(20)), "northd may yet catch up")
	}
}

func TestTallyRenewsTheUnroutedBackendsOfOneVIP(t *testing.T) {
	l, a, b := newTimeline(), netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	judge := func(only map[netip.Addr]bool, unrouted ...delivery.Unrouted) []report.Finding {
		o := &check.Outcome{Findings: delivery.SumUpUnrouted(unrouted), Pass: &analysis.Pass{Node: &expect.Node{},
			Target: expect.Target{Addresses: only}, Results: map[string]analysis.Result{delivery.Check.Name: {Own: unrouted}},
		}}
		assert.True(t, l.suffices(o))
		assert.True(t, l.tally.add(second(0), o, only == nil))
		assert.False(t, l.hasNodeFindings())
		return l.findings()
	}
	ofA, ofB := delivery.Unrouted{VIP: a, Backend: netip.MustParseAddr("192.0.2.1")}, delivery.Unrouted{VIP: b, Backend: netip.MustParseAddr("192.0.2.2")}
	judge(nil, ofA)
	assert.Equal(t, delivery.SumUpUnrouted([]delivery.Unrouted{ofA, ofB}), judge(map[netip.Addr]bool{b: true}, ofB))
	assert.Equal(t, delivery.SumUpUnrouted([]delivery.Unrouted{ofB}), judge(map[netip.Addr]bool{a: true}))
	assert.Empty(t, judge(nil))
}

func TestUnroutedBackendsStayInOrder(t *testing.T) {
	list := func(hosts ...byte) (all []delivery.Unrouted) {
		for _, host := range hosts {
			all = append(all, delivery.Unrouted{Backend: netip.AddrFrom4([4]byte{10, 3: host})})
		}
		return all
	}
	assert.Equal(t, list(1, 2, 3, 4, 4, 6, 7), mergeUnrouted(list(2, 4, 6), list(7, 1, 4, 3)))
	assert.Equal(t, list(1, 2), mergeUnrouted(nil, list(2, 1)))
}
