package settle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

const settle = 10 * time.Second

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// findings reads "KIND VIP [flow=F] [logical=L] [key=K] [parts=A,B]", one to each ";".
func findings(text string) (all []report.Finding) {
	for one := range strings.SplitSeq(text, ";") {
		words := strings.Fields(one)
		if len(words) == 0 {
			continue
		}
		f := report.Finding{Kind: report.Kind(words[0]), Subject: expect.Subject{Datapath: "sw"}}
		f.Severity, f.VIP = f.Kind.Row().Severities[0], strings.Trim(words[1], "-")
		if f.Kind == report.ReplyLost {
			f.Check = "delivery"
		}
		for _, word := range words[2:] {
			switch name, value, _ := strings.Cut(word, "="); name {
			case "flow":
				f.Flow = value
			case "logical":
				f.Layer, f.LogicalFlow = report.Southbound, value
			case "key":
				f.Key = value
			case "parts":
				f.Parts = strings.Split(value, ",")
			}
		}
		all = append(all, f)
	}
	return all
}

func told(all []report.Finding) string {
	var lines []string
	for _, f := range all {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(f.Kind, " ", f.VIP, " ", f.Layer)), " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// A step is a sample at some second, and what must be said after it.
type step struct {
	at          int
	found, want string
}

func TestTracker(t *testing.T) {
	for name, steps := range map[string][]step{
		"a mismatch shows once it has lasted": {{0, "dropped a", ""}, {9, "dropped a", ""}, {10, "dropped a", "dropped a"}},
		"and clears at once":                  {{0, "dropped a", ""}, {10, "dropped a", "dropped a"}, {11, "", ""}},
		"each has its own clock":              {{0, "dropped a", ""}, {5, "dropped a; punted b", ""}, {10, "dropped a; punted b", "dropped a"}},
		"one that went away starts again":     {{0, "dropped a", ""}, {5, "", ""}, {6, "dropped a", ""}, {10, "dropped a", ""}},
		"so does one whose flow changed":      {{0, "dropped a flow=1", ""}, {5, "dropped a flow=2", ""}, {10, "dropped a flow=2", ""}},
		"but not one whose kind did":          {{0, "dropped a", ""}, {10, "punted a", "punted a"}},
		"what one sample proves needs none":   {{0, "invalid-vip a; duplicate-vip b", "duplicate-vip b; invalid-vip a"}},
		"what never rests is converging": {
			{0, "dropped a flow=1", ""}, {8, "dropped a flow=2", ""}, {16, "dropped a flow=3", ""},
			{20, "dropped a flow=3", "converging a"}, {26, "dropped a flow=3", "dropped a"},
		},
		"the oldest part decides, however the parts are told": {
			{0, "stale-flow - key=x parts=p", ""}, {5, "stale-flow - key=y parts=p,q", ""},
			{10, "stale-flow - key=y parts=q,r", ""}, {15, "stale-flow - key=z parts=q", "stale-flow"},
		},
		"an error stays while what hides it settles": {
			{0, "dropped a", ""}, {10, "dropped a", "dropped a"},
			{11, "datapath-missing -", "dropped a"}, {21, "datapath-missing -", "datapath-missing"},
		},
		"an error need not settle anew after a doubt": {
			{0, "dropped a", ""}, {10, "dropped a", "dropped a"}, {11, "unverified -", "unverified"},
			{12, "datapath-missing -", "dropped a"}, {13, "unverified -", "unverified"}, {14, "dropped a", "dropped a"},
			{15, "unverified -", "unverified"}, {16, "", ""}, {17, "dropped a", ""},
		},
		"a northd that stands still is blamed": {{0, "dropped a logical=1", ""}, {10, "dropped a logical=1", "dropped a southbound"}},
		"one that works is not":                {{0, "dropped a logical=1", ""}, {10, "dropped a logical=2", "dropped a openflow"}},
	} {
		tracker := Tracker{Settle: settle}
		before := ""
		for _, s := range steps {
			changed := tracker.Add(Sample{At: second(s.at), Findings: findings(s.found)})
			assert.Equal(t, s.want, told(tracker.Shown()), "%s, at %d s", name, s.at)
			assert.Equal(t, s.want != before, changed, "%s, at %d s", name, s.at)
			before = s.want
		}
	}
}

func TestAPartialSampleClearsOnlyWhatItCovers(t *testing.T) {
	tracker := Tracker{}
	tracker.Add(Sample{At: second(0), Findings: findings("dropped a; dropped b")})
	tracker.Add(Sample{At: second(1), Covers: func(f *report.Finding) bool { return f.VIP == "a" }})
	assert.Equal(t, "dropped b", told(tracker.Shown()))
}

func TestMidChangeEvenAWarningWaits(t *testing.T) {
	tracker, sample := Tracker{Settle: settle}, findings("duplicate-vip a; no-backends b")
	tracker.Add(Sample{At: second(0), Findings: sample, MidChange: true})
	assert.Equal(t, "no-backends b", told(tracker.Shown()))
	state, tracked := tracker.StateOf(&sample[0])
	assert.True(t, tracked)
	assert.Equal(t, State{Finding: &sample[0], Waiting: second(0), Due: second(10)}, state)
	assert.Contains(t, slices.Collect(tracker.States()), state)
}

// The last step's answer is the check's. "unverified" is what it would say if it were cut short.
func TestOnce(t *testing.T) {
	for name, steps := range map[string][]step{
		"a healthy node takes one sample": {{0, "no-backends a", "no-backends a"}},
		"a mismatch that passes":          {{0, "dropped a", "unverified a"}, {1, "", ""}},
		"one that lasts":                  {{0, "dropped a", "unverified a"}, {10, "dropped a", "dropped a"}},
		"one that came in time is waited for": {
			{0, "dropped a", "unverified a"}, {9, "dropped a; punted b", "unverified a; unverified b"},
			{10, "dropped a; punted b", "dropped a; unverified b"}, {19, "dropped a; punted b", "dropped a; punted b"},
		},
		"one that came late is not": {{0, "dropped a", "unverified a"}, {10, "dropped a; punted b", "converging b; dropped a"}},
		"one that a change in flight hides is waited for": {
			{0, "reply-lost a", "unverified a"}, {10, "backends-differ a", "unverified a"}, {11, "reply-lost a", "reply-lost a"},
		},
		"but not for ever": {
			{0, "reply-lost a", "unverified a"}, {10, "dropped a flow=1", "unverified a"}, {20, "dropped a flow=2", "converging a"},
		},
		"a northd that works": {{0, "dropped a logical=1", "unverified a"}, {10, "dropped a logical=2", "dropped a openflow"}},
	} {
		clock := Once{Settle: settle}
		for i, s := range steps {
			sample := findings(s.found)
			settling := clock.Add(second(s.at), sample)
			assert.Equal(t, s.want, told(Apply(sample, settling)), "%s, at %d s", name, s.at)
			assert.Equal(t, i == len(steps)-1, len(settling.Unsettled) == 0, "%s, at %d s", name, s.at)
			assert.Equal(t, findings(s.found), sample, "the caller's findings are left as they were")
		}
	}
}

func TestChangedLeavesOutWhatHasLasted(t *testing.T) {
	now := findings("dropped a flow=1; dropped b flow=2; punted c; no-backends d")
	assert.Equal(t, Mismatches(now[1:]), Changed(now, findings("dropped a flow=1; dropped b flow=1")))
}
