package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

var (
	deliverySeed  = flag.Uint64("delivery.seed", 2111619, "seed of TestRandomDamageOnTheWay")
	deliveryCases = flag.Int("delivery.cases", 0, "cases of TestRandomDamageOnTheWay")
)

// TestRandomDamageOnTheWay deletes or rewrites one flow that a real connection
// used, and holds the verdict against a real round trip. It logs what it missed.
func TestRandomDamageOnTheWay(t *testing.T) {
	t.Parallel()
	l := startWired(t)
	all := wiredConnections()
	ways := make([][]countedFlow, len(all))
	for i, d := range all {
		ways[i] = l.flowsUsedBy(d.Packet)
	}

	require.True(t, l.RoundTrip(ovntest.Packet{To: "172.30.0.1:80", Pod: 3}).Answered, "a hairpin")

	random := rand.New(rand.NewPCG(*deliverySeed, 0))
	cases := *deliveryCases
	if cases == 0 {
		cases = effort(40, 2000)
	}
	failures, missed := 0, map[string]int{}
	deadline, limited := t.Deadline()
	for done := range cases {
		if limited && time.Until(deadline) < 15*time.Second { // keep the counts so far
			cases = done
			break
		}
		i := random.IntN(len(all))
		victim := ways[i][random.IntN(len(ways[i]))]
		damage := l.damage(random, victim)
		report := l.check()
		story := fmt.Sprintf("%+v: %s %s actions=%s", all[i], damage, victim.match, victim.actions)

		// Besides the connection that used the flow, try one of the others that are accused.
		accused := slices.DeleteFunc(slices.Clone(all), func(d connection) bool { return !hasError(report, d, deliveryKinds...) })
		accused = append(accused, accusedHairpins(l, report, all)...)
		if len(accused) > 0 {
			other := accused[random.IntN(len(accused))]
			assert.False(t, l.RoundTrip(other.Packet).Answered, "false alarm for %+v after %s\n%s", other, story, report)
		}
		cutShort := l.recirculationDrops()
		switch {
		case l.RoundTrip(all[i].Packet).Answered:
			assert.NotContains(t, accused, all[i], "false alarm after %s\n%s", story, report)
		case hasError(report, all[i]):
			failures++
		case l.RoundTrip(all[i].Packet).Answered:
			// Only the packet that a router had to ask a MAC for was lost.
		default:
			failures++
			why := whyMissed(report, all[i], victim, l.recirculationDrops() != cutShort)
			missed[why]++
			t.Logf("missed (%s) %s", why, story)
		}
		l.put(victim.flow, victim.actions)
	}

	total := 0
	for _, why := range slices.Sorted(maps.Keys(missed)) {
		total += missed[why]
		t.Logf("%d missed: %s", missed[why], why)
	}
	t.Logf("%d cases, %d real failures, %d missed", cases, failures, total)
	require.Greater(t, failures, cases/4, "the damage must reach real packets")
	require.Less(t, total, failures/4)
}

// accusedHairpins returns the connections of other pods that are called broken for them alone.
func accusedHairpins(l wiredLab, r *diff.Report, all []connection) (accused []connection) {
	for _, f := range r.Findings {
		from := fromPod.FindStringSubmatch(f.Message)
		i := slices.IndexFunc(all, func(c connection) bool { return c.To == f.VIP && c.datapath == f.Datapath })
		if from != nil && i >= 0 && !all[i].FromOutside && f.Severity == diff.Error {
			c := all[i]
			_, err := fmt.Sscan(from[1], &c.Pod)
			require.NoError(l.t, err)
			accused = append(accused, c)
		}
	}
	return accused
}

// clientsOwn finds the flows that only pod0's or the outside client's packets match.
var clientsOwn = regexp.MustCompile(`in_port=1\b|10\.244\.1\.3\b|fd00:1::3\b|0a:58:0a:f4:01:03|0a:58:0a:f4:fe:64`)

func whyMissed(r *diff.Report, d connection, victim countedFlow, cutShort bool) string {
	switch {
	case cutShort:
		return "only the dummy datapath's limit on conntrack passes stopped it"
	case slices.ContainsFunc(r.Findings, func(f diff.Finding) bool { return f.VIP == d.To && f.Severity == diff.Warning }):
		return "it gave a warning"
	case victim.ownedByClient || clientsOwn.MatchString(victim.match+" "+victim.actions):
		return "the flow is one client's own, and the other clients work"
	}
	return "other"
}

func (l lab) recirculationDrops() string {
	l.t.Helper()
	return l.Control(ovntest.Switch, "coverage/read-counter", "datapath_drop_recirc_error")
}

// A countedFlow has its cookie in its match, so that putting it back restores it.
type countedFlow struct {
	flow
	packets       int
	ownedByClient bool
}

var statistics = regexp.MustCompile(`^ *(cookie=\w+), duration=\S+ (table=\d+), n_packets=(\d+), .*?(priority=.*) actions=(.*)`)

func (l lab) countedFlows() map[string]countedFlow {
	l.t.Helper()
	l.Control(ovntest.Switch, "revalidator/purge") // which credits the flows
	counted := map[string]countedFlow{}
	for line := range strings.Lines(l.OFCtl("--no-names", "dump-flows", "br-int")) {
		if parts := statistics.FindStringSubmatch(line); parts != nil {
			packets, _ := strconv.Atoi(parts[3]) // the pattern allows only digits
			match := strings.Join([]string{parts[1], parts[2], parts[4]}, ",")
			counted[match] = countedFlow{flow: flow{match, parts[5]}, packets: packets}
		}
	}
	return counted
}

// flowsUsedBy asks the flows' own counters, so as not to lean on the code under test.
func (l lab) flowsUsedBy(p ovntest.Packet) (used []countedFlow) {
	l.t.Helper()
	require.True(l.t, l.RoundTrip(p).Answered, "%+v", p) // the routers learn their neighbours
	l.Sync()
	before := l.countedFlows()
	require.True(l.t, l.RoundTrip(p).Answered, "%+v", p)
	after := l.countedFlows()
	key, _ := strconv.Atoi(strings.TrimSpace(l.Run("ovn-sbctl", "get", "Port_Binding", "pod0", "tunnel_key")))
	client := regexp.MustCompile(fmt.Sprintf(`reg1[45]=%#x,.*%s\b`, key, strings.TrimSuffix(l.metadata("node1"), ",")))
	for _, match := range slices.Sorted(maps.Keys(after)) {
		if f := after[match]; f.packets > before[match].packets {
			f.ownedByClient = !p.FromOutside && client.MatchString(match)
			used = append(used, f)
		}
	}
	// Cookies are random, so they must not decide the order.
	slices.SortFunc(used, func(a, b countedFlow) int { return strings.Compare(a.bare().match, b.bare().match) })
	return used
}

func (f countedFlow) bare() flow {
	_, match, _ := strings.Cut(f.match, ",")
	return flow{match, f.actions}
}

// rewritable finds the parts of actions that damage may take out or change.
var rewritable = regexp.MustCompile(`set_field:[^,()]+,|move:[^,()]+,|resubmit\(,\d+\)|output:\d+|,nat(\([^()]*\))?`)

// damage deletes a flow, makes it drop, or takes out or changes one of its actions.
func (l lab) damage(random *rand.Rand, f countedFlow) (what string) {
	l.t.Helper()
	parts := rewritable.FindAllStringIndex(f.actions, -1)
	switch choice := random.IntN(4); {
	case choice == 0:
		l.remove(f.bare())
		return "deleted"
	case choice == 1 || len(parts) == 0:
		l.put(f.flow, "drop")
		return "made to drop"
	}
	at := parts[random.IntN(len(parts))]
	old, replacement := f.actions[at[0]:at[1]], ""
	var number int
	if _, err := fmt.Sscanf(old, "resubmit(,%d)", &number); err == nil {
		replacement = fmt.Sprintf("resubmit(,%d)", number+1+random.IntN(3))
	} else if _, err := fmt.Sscanf(old, "output:%d", &number); err == nil {
		replacement = fmt.Sprint("output:", number+1)
	}
	l.put(f.flow, f.actions[:at[0]]+replacement+f.actions[at[1]:])
	return fmt.Sprintf("%q became %q in", old, replacement)
}
