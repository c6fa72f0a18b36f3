package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestMain(m *testing.M) {
	if os.Getenv(fakeKubectlVariable) != "" {
		os.Exit(fakeKubectl(os.Args[1:]))
	}
	// Discovery must never wander off to a real node's sockets.
	for _, name := range []string{"OVN_NB_DB", "OVN_SB_DB", "OVN_NB_ADDR", "OVN_SB_ADDR", "OVN_DB_IPS", "OVN_NB_SERVICE_HOST", "OVN_SB_SERVICE_HOST"} {
		os.Unsetenv(name)
	}
	empty, err := os.MkdirTemp("", "ovn")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(empty)
	os.Setenv("OVN_RUNDIR", empty)
	os.Setenv("OVS_RUNDIR", empty)
	m.Run()
}

// effort returns the size of a long test, which "make soak" raises.
func effort(quick, soak int) int {
	if os.Getenv("OVNVERIFY_SOAK") != "" {
		return soak
	}
	return quick
}

// A lab is a node with the means to damage it.
type lab struct {
	*ovntest.Node
	t *testing.T
}

func start(t *testing.T, config ovntest.Config) lab {
	t.Helper()
	return lab{fixture.Node(t, config), t}
}

func service(name, vip, backends string) ovntest.Service {
	return ovntest.Service{Name: "demo/" + name, VIPs: map[string]string{vip: backends}}
}

// manyServices returns Services with distinct VIPs and backends.
func manyServices(count, backends int) []ovntest.Service {
	services := make([]ovntest.Service, count)
	for i := range services {
		services[i] = service(fmt.Sprint("svc", i), fmt.Sprintf("172.30.%d.%d:80", i/250, i%250+1), backendList(i*backends, backends))
	}
	return services
}

func backendList(first, count int) string {
	list := make([]string, count)
	for i := range list {
		host := first + i
		list[i] = fmt.Sprintf("10.%d.%d.%d:8080", 128+host/62500, host/250%250, host%250+3)
	}
	return strings.Join(list, ",")
}

func (l lab) add(services ...ovntest.Service) {
	l.t.Helper()
	l.AddServices(services...)
	l.Sync()
}

// nb runs ovn-nbctl commands whose words have no spaces.
func (l lab) nb(commands ...string) {
	l.t.Helper()
	l.NBCtl(strings.Fields("-- " + strings.Join(commands, " -- "))...)
}

func (l lab) config() ovnverify.Config {
	return ovnverify.Config{NB: l.NB, SB: l.SB, OVS: l.OVS, Settle: ovnverify.OneSample, Timeout: 2 * time.Minute}
}

func (l lab) check() *diff.Report {
	l.t.Helper()
	return check(l.t, l.config())
}

func check(t *testing.T, config ovnverify.Config) *diff.Report {
	t.Helper()
	report, err := ovnverify.Check(t.Context(), config)
	require.NoError(t, err)
	return timeless(report)
}

// timeless lets the reports of two moments be equal.
func timeless(report *diff.Report) *diff.Report {
	copied := *report
	copied.Time, copied.FlowUse = time.Time{}, nil
	return &copied
}

func (l lab) requireOK() *diff.Report {
	l.t.Helper()
	report := l.check()
	require.Equal(l.t, diff.OK, report.Verdict, "%s", report)
	return report
}

// heal applies the remedy for the openflow layer.
func (l lab) heal() {
	l.t.Helper()
	l.Restart(ovntest.Controller)
	l.Sync()
}

func eventually(t *testing.T, expect func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	require.NoError(t, ovnverify.WaitFor(ctx, expect))
}

// listed gives "kind vip datapath" for the findings that keep accepts.
func listed(r *diff.Report, keep func(diff.Finding) bool) []string {
	list := []string{}
	for _, f := range r.Findings {
		if keep(f) {
			list = append(list, strings.Join(strings.Fields(fmt.Sprint(f.Kind, " ", f.VIP, " ", f.Datapath)), " "))
		}
	}
	return list
}

func errorsOf(r *diff.Report) []string {
	return listed(r, func(f diff.Finding) bool { return f.Severity == diff.Error })
}

func warningsOf(r *diff.Report) []string {
	return listed(&diff.Report{Findings: besideDaemons(r)}, func(f diff.Finding) bool { return f.Severity == diff.Warning })
}

// besideDaemons leaves out daemon-down, since many tests stage their fault by holding up a daemon.
func besideDaemons(r *diff.Report) []diff.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f diff.Finding) bool { return f.Kind == diff.DaemonDown })
}

// A flow is a line of ovs-ofctl's dump. The tests find flows by their text, so
// as not to lean on the code that they test.
type flow struct {
	match, actions string // match has the table and the priority
}

var cookie = regexp.MustCompile(`cookie=\w+, `)

// flows returns those whose line has all of the parts.
func (l lab) flows(parts ...string) (found []flow) {
	l.t.Helper()
	for line := range strings.Lines(l.OFCtl("--no-stats", "--no-names", "dump-flows", "br-int")) {
		match, actions, ok := strings.Cut(strings.TrimSpace(cookie.ReplaceAllString(line, "")), " actions=")
		if ok && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(match+", actions="+actions, part) }) {
			found = append(found, flow{match, actions})
		}
	}
	slices.SortFunc(found, func(a, b flow) int { return strings.Compare(a.match, b.match) })
	return found
}

func (l lab) metadata(datapath string) string {
	l.t.Helper()
	key, err := strconv.Atoi(strings.TrimSpace(l.Run("ovn-sbctl", "--bare", "--columns=tunnel_key", "find", "Datapath_Binding", "external_ids:name="+datapath)))
	require.NoError(l.t, err)
	return fmt.Sprintf("metadata=%#x,", key)
}

func parseVIP(vip string) netip.AddrPort {
	if addr, err := netip.ParseAddr(vip); err == nil {
		return netip.AddrPortFrom(addr, 0)
	}
	return netip.MustParseAddrPort(vip)
}

// vipFlows returns the flows that decide a VIP on a datapath: one, or none.
func (l lab) vipFlows(datapath, vip string) []flow {
	l.t.Helper()
	to := parseVIP(vip)
	datapath, address := l.metadata(datapath), "_dst="+to.Addr().String()+","
	if to.Port() == 0 {
		return l.flows(datapath, address, "priority=110,ct_state=+new")
	}
	withPort := func(port string) []flow { return l.flows(datapath, address, "priority=120,ct_state=+new", port) }
	if found := withPort(fmt.Sprintf("tp_dst=%d,", to.Port())); len(found) > 0 {
		return found
	}
	return withPort(fmt.Sprintf("%04x/0xffffff,", to.Port())) // 26.03 has the protocol and the port in a register
}

func (l lab) vipFlow(datapath, vip string) flow {
	l.t.Helper()
	found := l.vipFlows(datapath, vip)
	require.Len(l.t, found, 1)
	return found[0]
}

// conntrackFlows returns the flows that send a VIP's address through conntrack.
func (l lab) conntrackFlows(datapath, vip string) []flow {
	l.t.Helper()
	return l.flows(l.metadata(datapath), "_dst="+parseVIP(vip).Addr().String()+",", "ct(table=")
}

const reject = "controller(userdata=00.00.00.16.00.00.00.00)"

func (l lab) put(f flow, actions string) {
	l.t.Helper()
	l.OFCtl("add-flow", "br-int", f.match+",actions="+actions)
}

func (l lab) remove(flows ...flow) {
	l.t.Helper()
	require.NotEmpty(l.t, flows)
	for _, f := range flows {
		l.OFCtl("--strict", "del-flows", "br-int", f.match)
	}
}

func (f flow) withPriority(priority int) flow {
	f.match = regexp.MustCompile(`priority=\d+`).ReplaceAllString(f.match, fmt.Sprint("priority=", priority))
	return f
}

func (f flow) group() string {
	_, id, _ := strings.Cut(f.actions, "group:")
	return id
}

func (l lab) removeBucket(f flow) {
	l.t.Helper()
	l.OFCtl("remove-buckets", "br-int", "group_id="+f.group()+",command_bucket_id=last")
}

// editGroup replaces text in the group that a flow uses.
func (l lab) editGroup(f flow, old, replacement string) {
	l.t.Helper()
	_, group, _ := strings.Cut(l.OFCtl("dump-groups", "br-int", f.group()), "\n ")
	require.Contains(l.t, group, old)
	l.OFCtl("mod-group", "br-int", strings.ReplaceAll(strings.TrimSpace(group), old, replacement))
}

// release returns OVN's version as a number such as 2303.
func (l lab) release() int {
	var year, month int
	_, err := fmt.Sscanf(l.Run("ovn-controller", "--version"), "ovn-controller %d.%d", &year, &month)
	require.NoError(l.t, err)
	return year*100 + month
}
