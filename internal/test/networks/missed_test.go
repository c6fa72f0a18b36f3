package networks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
)

// A tally counts clients' connections to VIPs, and the failures that ovnverify did not tell of.
type tally struct {
	networks, working, cutShort int
	// unoffered failed where neither the client's switch nor its router has the VIP, which is no fault.
	unoffered int
	// unconfirmed are false errors that fresh daemons and a careful trial did not repeat.
	unconfirmed int
	// detours are true errors of a datapath whose clients another datapath serves instead.
	detours int
	causes  map[string]*failures
}

// failures are those of one cause, by the most that any chassis said of their VIP.
type failures struct {
	errors, warnings, audited, missed int
	// seed is the first with a miss.
	seed uint64
}

func (y *tally) add(trials []trial) {
	y.networks++
	for _, t := range trials {
		for i, o := range t.outcomes {
			switch {
			case t.fault != "" && !t.changed(i): // counted before the fault
			case o.fate == works:
				y.working++
			case o.fate == cutShort:
				y.cutShort++
			case t.fault == "" && !o.offered():
				y.unoffered++
			default:
				y.addFailure(t, o)
			}
		}
	}
}

func (o outcome) offered() bool {
	return slices.Contains(o.balancer.on, o.client.lan) || slices.Contains(o.balancer.on, o.client.router)
}

func (y *tally) addFailure(t trial, o outcome) {
	cause := t.cause(o)
	if y.causes[cause] == nil {
		y.causes[cause] = &failures{}
	}
	switch count := y.causes[cause]; {
	case tells(t.checks, o, diff.Error):
		count.errors++
	case tells(t.checks, o, diff.Warning):
		count.warnings++
	case tells(t.audits, o, diff.Error):
		count.audited++
	default:
		count.missed++
		count.seed = cmp.Or(count.seed, t.network.seed)
	}
}

// tells reports whether a finding is about the outcome's VIP, or is an error about no VIP in particular.
func tells(reports []*diff.Report, o outcome, severity diff.Severity) bool {
	for _, report := range reports {
		for _, f := range report.Findings {
			general := f.VIP == "" && severity == diff.Error
			concerns := general || f.VIP == o.balancer.key()
			if concerns && f.Severity == severity {
				return true
			}
		}
	}
	return false
}

// cause names the fault or else, from the network's shape, the likeliest reason for a failure.
func (t trial) cause(o outcome) string {
	b, client := o.balancer, o.client
	switch {
	case t.fault != "":
		return string(t.network.fault.kind)
	case b.family.prefix(client.subnet, 0).Contains(b.vip.Addr()) && o.fate == requestLost:
		return "the VIP is on the client's subnet, request lost"
	case t.network.denies():
		return "an ACL or a policy drops some packets"
	case client.kind == outsider:
		return "the client is outside, " + string(o.fate)
	case !slices.Contains(b.on, client.lan):
		return "only the client's router has the VIP, " + string(o.fate)
	}
	return "the client's switch has the VIP, " + string(o.fate)
}

func (n network) denies() bool {
	return slices.ContainsFunc(append(n.nbCommands(0), n.nbCommands(1)...), func(command string) bool {
		isolates := strings.Contains(command, "outport") // and lets connections to the backends in
		stops := strings.HasSuffix(command, "' drop") || strings.HasSuffix(command, "' reject")
		return stops && !isolates
	})
}

func (y *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d networks; in %d an error did not repeat, and in %d another datapath stood in\n",
		y.networks, y.unconfirmed, y.detours)
	fmt.Fprintf(&text, "of a client and a VIP: %d work, %d are not offered, %d are cut short by the dummy datapath\n",
		y.working, y.unoffered, y.cutShort)
	fmt.Fprintln(&text, "  error warning   audit  missed")
	failed, missed := 0, 0
	for _, cause := range slices.Sorted(maps.Keys(y.causes)) {
		c := y.causes[cause]
		fmt.Fprintf(&text, "%7d %7d %7d %7d  %s", c.errors, c.warnings, c.audited, c.missed, cause)
		if c.missed > 0 {
			fmt.Fprintf(&text, " (seed %d)", c.seed)
		}
		fmt.Fprintln(&text)
		failed += c.errors + c.warnings + c.audited + c.missed
		missed += c.missed
	}
	fmt.Fprintf(&text, "%d of %d failures are missed", missed, failed)
	return text.String()
}
