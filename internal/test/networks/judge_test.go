package networks

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// A verdict is what ovnverify says of a trial, held against its packets.
type verdict struct {
	*trial
	// checks and audits are the findings of all nodes. Those of cluster alone are among the former.
	checks, audits []finding
	// failures counts the pairs of a client and a VIP that check should tell of, by cause.
	failures map[string]int
	// traced counts the ways that trace was held against, and nameless those whose client it could not be told.
	traced, nameless int
	// unexplored counts those that it calls broken where the packets could not try every route.
	unexplored    int
	disagreements []disagreement
}

// A finding has no node if it took several to find it.
type finding struct {
	diff.Finding
	node string
}

// A disagreement is one thing in which ovnverify and the packets differ.
type disagreement struct {
	kind disagreementKind
	// class groups those that may have one cause.
	class, detail string
	// vip and datapath are those of a finding.
	vip, datapath string
}

type disagreementKind string

const (
	falseError disagreementKind = "false error"
	// A detour is an error that packets pass a datapath unbalanced. That can be true while a later one balances them.
	detour    disagreementKind = "true if another datapath stands in"
	missed    disagreementKind = "missed"
	mistraced disagreementKind = "trace"
)

func (d disagreement) String() string { return fmt.Sprintf("%s, %s: %s", d.kind, d.class, d.detail) }

func (v *verdict) disagree(kind disagreementKind, class, format string, args ...any) {
	d := disagreement{kind: kind, class: class, detail: fmt.Sprintf(format, args...)}
	v.disagreements = append(v.disagreements, d)
}

// judged reports whether a command is among those that $OVNVERIFY_JUDGE names, if it names any.
func judged(command string) bool {
	return strings.Contains(cmp.Or(os.Getenv("OVNVERIFY_JUDGE"), command), command)
}

// judge needs no daemon.
func judge(ctx context.Context, trials []*trial) (verdicts []*verdict, err error) {
	for _, t := range trials {
		v := &verdict{trial: t, failures: map[string]int{}}
		for _, step := range []struct {
			command string
			run     func(context.Context) error
		}{{"check", v.check}, {"audit", v.audit}, {"trace", v.trace}} {
			if !judged(step.command) {
				continue
			}
			if err := step.run(ctx); err != nil {
				return nil, fmt.Errorf("%s --from %s: %w", step.command, t.folder, err)
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts, nil
}

func (v *verdict) check(ctx context.Context) error {
	config := ovnverify.ClusterConfig{Config: ovnverify.Config{From: []string{v.folder}}, KeepReports: true}
	cluster, err := ovnverify.CheckCluster(ctx, config)
	if err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		if node.Report == nil {
			return fmt.Errorf("%s: %s", node.Name, node.Error)
		}
		for _, f := range node.Report.Findings {
			v.checks = append(v.checks, finding{f, node.Name})
		}
	}
	for _, summed := range cluster.Findings {
		keys := summed.VIPs
		if len(keys) == 0 {
			keys = []string{summed.VIP}
		}
		for _, key := range keys {
			f := summed.Finding
			f.VIP = key[strings.LastIndexAny(key, " /")+1:]
			isCopy := func(own finding) bool { return own.Kind == f.Kind && own.VIP == f.VIP }
			if !slices.ContainsFunc(v.checks, isCopy) {
				v.checks = append(v.checks, finding{Finding: f})
			}
		}
	}
	for _, f := range v.checks {
		claimsFailure := f.Severity == diff.Error || f.Kind == diff.Denied // that of every client
		if claimsFailure && v.contradicts(f) {
			v.disagreements = append(v.disagreements, disagreement{
				kind: v.kindOfContradiction(f), class: "check, " + string(f.Kind), vip: f.VIP, datapath: f.Datapath,
				detail: fmt.Sprintf("%s says %s", cmp.Or(f.node, "cluster"), f.Finding),
			})
		}
	}
	v.findMisses()
	return nil
}

func (v *verdict) audit(ctx context.Context) error {
	for _, node := range v.Nodes {
		config := ovnverify.Config{From: []string{filepath.Join(v.folder, node)}, Chassis: node}
		report, err := ovnverify.Audit(ctx, config)
		if err != nil {
			return err
		}
		for _, f := range report.Findings {
			v.audits = append(v.audits, finding{f, node})
			if f.Severity == diff.Error && !v.FaultKind.inFlows() {
				v.disagree(falseError, "audit, "+string(f.Kind), "%s says %s", node, f)
			}
		}
	}
	return nil
}

func (t *trial) kindOfContradiction(f finding) disagreementKind {
	isOnOthers := func(o *outcome) bool { return o.VIP.Key == f.VIP && len(o.VIP.On) > 1 }
	unbalanced := f.Kind == diff.FlowMissing || f.Kind == diff.ConntrackMissing
	if unbalanced && slices.ContainsFunc(t.Outcomes, isOnOthers) {
		return detour
	}
	return falseError
}

// isAbout reports whether a finding that has no VIP names a client.
func (f finding) isAbout(c client) bool {
	if f.Kind == diff.ClientCutOff {
		return f.Key == c.Name
	}
	return f.VIP == "" && strings.Contains(f.Key+" "+f.Message, c.Name)
}

// machineOf returns the port of the VM that has a virtual port's address, or else the client's own.
func (t *trial) machineOf(c client) string {
	if parent := regexp.MustCompile(c.Name + ` .*virtual-parents=(\w+)`).FindStringSubmatch(t.commands); parent != nil {
		return parent[1]
	}
	return c.Name
}

// fromSwitch finds the clients that a finding is about, if they are not on its datapath.
var fromSwitch = regexp.MustCompile(`from switch ([\w-]+),`)

// forPort finds the protocol and the port of a finding that is about only those of a VIP that has all.
var forPort = regexp.MustCompile(`for (tcp|udp)(?: port (\d+))?,`)

// fromClient finds the one client of a finding that took several nodes.
var fromClient = regexp.MustCompile(`^from (\S+) on \S+, backend`)

// worksFor reports whether a client has all that a VIP promises. An address stands for the hosts on its network.
func (t *trial) worksFor(client, vip string) (tried bool) {
	outside, _ := netip.ParseAddr(client)
	for _, o := range t.Outcomes {
		isThere := o.Client.Kind == outsider && o.isOnSubnet(outside)
		if o.VIP.Key != vip || o.VIP.leavesTCPUntried() || o.Client.Name != client && !isThere {
			continue
		}
		if tried = true; !o.isWhole() || isThere && slices.Contains(o.VIP.Backends, o.self()) {
			return false
		}
	}
	return tried
}

// contradicts reports whether the packets disprove an error.
func (t *trial) contradicts(f finding) bool {
	if f.Kind == diff.ClientCutOff {
		return slices.ContainsFunc(t.Outcomes, func(o *outcome) bool {
			otherFamily := map[bool]string{true: "no IPv6 Service", false: "no IPv4 Service"}[o.Client.Address.Is4()]
			return f.isAbout(o.Client) && !strings.Contains(f.Message, otherFamily) && o.fate() == works && !t.cutOff(o.Client)
		})
	}
	if port := forPort.FindStringSubmatch(f.Message); port != nil && slices.ContainsFunc(t.Outcomes, func(o *outcome) bool {
		isOther := o.VIP.Protocol != port[1] || port[2] != "" && port[2] != fmt.Sprint(o.VIP.Target.Port())
		return o.VIP.Key == f.VIP && isOther
	}) {
		return false // the hosts did not dial that
	}
	if f.VIP == "" {
		return t.Fault == "" && !slices.ContainsFunc(t.Outcomes, func(o *outcome) bool { return o.fate() != works })
	}
	if from := fromClient.FindStringSubmatch(f.Message); from != nil {
		return t.worksFor(from[1], f.VIP)
	}
	if from := fromSwitch.FindStringSubmatch(f.Message); from != nil {
		f.Datapath = from[1]
	}
	witnesses := 0
	for _, o := range t.Outcomes {
		switch {
		case o.VIP.Key != f.VIP, o.VIP.leavesTCPUntried():
		case o.changed():
			return false // wherever the client is, it may have come by that datapath
		case o.Client.Kind == outsider && slices.Contains(o.VIP.Backends, o.self()) && o.isWhole():
			// It says nothing of its neighbours, whom it would answer directly.
		case o.isWhole():
			if f.node == "" || o.entersAt(f.Datapath, f.node) {
				witnesses++
			}
		case f.node == "", o.entersAt(f.Datapath, f.node), o.mayBeRoutedTo(f.Datapath):
			return false
		}
	}
	return witnesses > 0
}

// cutOff reports whether a client reaches no backend but itself.
func (t *trial) cutOff(c client) bool {
	for _, o := range t.Outcomes {
		for backend, way := range o.Ways {
			if o.Client.Name == c.Name && way[works] > 0 && backend != o.self() {
				return false
			}
		}
	}
	return true
}

// entersAt reports whether a datapath is the first that can balance the client's connections.
func (o *outcome) entersAt(datapath, node string) bool {
	if !isRouter(datapath) {
		return o.Client.Switch == datapath && o.Client.Node == node
	}
	return o.Client.Router == datapath && o.passesItsSwitch()
}

// mayBeRoutedTo reports whether a client of another router was balanced by some router.
func (o *outcome) mayBeRoutedTo(datapath string) bool {
	balanced := len(o.Ways) > 1 || o.Ways[noBackend] == nil
	return isRouter(datapath) && o.passesItsSwitch() && balanced
}

// passesItsSwitch reports whether the client's connections reach its router unbalanced.
func (o *outcome) passesItsSwitch() bool {
	return o.Client.Kind == outsider || !slices.Contains(o.VIP.On, o.Client.Switch)
}

// findMisses looks for a finding about each pair of a client and a VIP that fails, and not by policy.
func (v *verdict) findMisses() {
	for _, o := range v.Outcomes {
		i := slices.IndexFunc(o.backends(), o.shouldBeReported)
		if i < 0 {
			continue
		}
		cause := v.cause(o, o.backends()[i])
		v.failures[cause]++
		tells := func(f finding) bool {
			raised := f.Severity == diff.Error || f.Severity == diff.Warning
			concerns := f.VIP == o.VIP.Key || f.isAbout(o.Client) || f.isAbout(client{Name: v.machineOf(o.Client)})
			return raised && concerns && f.Kind != diff.Unverified
		}
		if !slices.ContainsFunc(v.checks, tells) {
			v.disagree(missed, cause, "%s", o)
		}
	}
}

// shouldBeReported counts a failure once: in the whole network, or else with the fault that made it.
func (o *outcome) shouldBeReported(backend string) bool {
	if o.Before != nil {
		return o.brokenByFault(backend)
	}
	return o.Ways[backend].worst().failed() && o.offered() && !o.denied(backend)
}

// cause names the fault or else, from the network's shape, the likeliest reason for a failure.
func (t *trial) cause(o *outcome, backend string) string {
	how := string(o.Ways[backend].worst())
	if backend == noBackend {
		how = "not balanced"
	}
	switch {
	case t.Fault != "":
		return string(t.FaultKind)
	case len(o.VIP.Backends) == 0:
		return "every backend is offline"
	case o.Client.Kind == outsider:
		return "the client is outside, " + how
	case o.isOnSubnet(o.VIP.Target.Addr()) && backend == noBackend:
		return "the VIP is on the client's subnet, " + how
	case o.passesItsSwitch():
		return "only the client's router has the VIP, " + how
	}
	return "the client's switch has the VIP, " + how
}

func (v *verdict) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "== %s\n", v.folder)
	if v.Fault != "" {
		fmt.Fprintln(&text, v.Fault)
	}
	for _, o := range v.Outcomes {
		fmt.Fprintln(&text, "#", o)
	}
	for _, f := range slices.Concat(v.checks, v.audits) {
		fmt.Fprintf(&text, "# %s says %s\n", cmp.Or(f.node, "cluster"), f.Finding)
	}
	for _, d := range v.disagreements {
		fmt.Fprintln(&text, "# !!", d)
	}
	return text.String()
}
