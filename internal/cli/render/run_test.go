package render

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

func commandsOf(d *layout.Document, run Run) (lines []string) {
	if run.Program == nil {
		run.Program = []string{"ovnverify"}
	}
	run.complete(d, true)
	for _, c := range d.Entries[0].Commands {
		lines = append(lines, strings.TrimSuffix(c.Line+" # "+c.Remark, " # "))
	}
	return lines
}

func fault(remedy report.Remedy) report.Finding {
	return report.Finding{
		Kind: report.Punted, Severity: report.Error, Subject: expect.Subject{Service: "demo/db", VIP: "10.0.0.1:80"}, Remedy: remedy,
	}
}

// pod is a way into a node, by the first of its containers.
func pod(name string, containers ...string) evidence.Access {
	return evidence.Access{Pod: name, Container: containers[0], Containers: containers}
}

func TestCommandsReachTheNodeAsTheRunDid(t *testing.T) {
	const (
		restart     = "ovn-appctl -t ovn-controller exit --restart"
		inContainer = " # in the ovn-controller container of the ovnkube-node pod on w1"
		start       = "systemctl start ovn-controller # once it has exited, on the host w1; or start the container that runs it"
	)
	for name, c := range map[string]struct {
		run      Run
		platform string
		access   evidence.Access
		want     []string
	}{
		"on the node": {Run{Command: "check"}, "ovn-kubernetes", evidence.Access{}, []string{
			"ovnverify explain demo/db", "ovnverify audit", "ovnverify capture w1.tar.gz", restart + inContainer,
		}},
		"by name, as a plugin": {
			Run{Program: []string{"kubectl", "ovnverify"}, Command: "check", Flags: []Flag{{Name: "node", Value: "w1"}, {Name: "context", Value: "prod"}}},
			"ovn-kubernetes", pod("ovn-kubernetes/ovnkube-node-x", "ovnkube-controller", "ovn-controller"), []string{
				"kubectl ovnverify explain demo/db --node w1 --context prod", "kubectl ovnverify audit --node w1 --context prod",
				"kubectl ovnverify capture w1.tar.gz --node w1 --context prod",
				"kubectl --context prod exec -n ovn-kubernetes ovnkube-node-x -c ovn-controller -- " + restart,
			},
		},
		"over ssh": {
			Run{Command: "explain", Flags: []Flag{{Name: "exec", Value: "ssh w1"}, {"ssl-chain-only", "true", true}}, Exec: []string{"ssh", "w1"}},
			"openstack", evidence.Access{}, []string{
				"ovnverify audit --exec 'ssh w1' --ssl-chain-only", "ovnverify capture w1.tar.gz --exec 'ssh w1' --ssl-chain-only",
				"ssh w1 " + restart, start,
			},
		},
		"on a host": {Run{Command: "explain"}, "", evidence.Access{}, []string{
			"ovnverify audit", "ovnverify capture w1.tar.gz", restart + " # on w1, where ovn-controller runs", start,
		}},
		"saved": {Run{Command: "check", Flags: []Flag{{Name: "from", Value: "sos report.tar"}}}, "ovn-kubernetes", evidence.Access{}, []string{
			"ovnverify explain demo/db --from 'sos report.tar'", "ovnverify audit --from 'sos report.tar'", restart + inContainer,
		}},
		"read from a watch": {Run{Command: "watch"}, "ovn-kubernetes", evidence.Access{}, []string{
			"ovnverify explain demo/db --node w1", "ovnverify audit --node w1", "ovnverify capture w1.tar.gz --node w1", restart + inContainer,
		}},
		"Kube-OVN": {Run{Command: "check"}, "kube-ovn", evidence.Access{}, []string{
			"ovnverify explain demo/db", "ovnverify audit", "ovnverify capture w1.tar.gz",
			restartKubeOVN + " # in the ovs-ovn pod on w1",
		}},
	} {
		r := &report.Report{Host: "w1", Platform: c.platform, Access: c.access, Findings: []report.Finding{fault(report.RestartController)}}
		assert.Equal(t, c.want, commandsOf(layout.Report(r), c.run), name)
	}
}

// MicroShift, and OpenShift up to 4.13, run ovn-northd and the Services' controller in another pod.
func TestCommandsNameOnlyContainersThatThePodHas(t *testing.T) {
	access := pod("openshift-ovn-kubernetes/ovnkube-node-x", "ovn-controller")
	access.Northbound = "ssl:10.0.0.5:9641"
	const enter = "kubectl exec -n openshift-ovn-kubernetes ovnkube-node-x -c ovn-controller -- "
	for remedy, want := range map[report.Remedy]string{
		report.RecomputeNorthd: "ovn-appctl -t ovn-northd inc-engine/recompute # where the active ovn-northd runs: " +
			"in the ovnkube-node pod on w1 if that has a container for it, or else in ovnkube-master",
		report.NarrowACL("1234", ""): enter + "ovn-nbctl --db=ssl:10.0.0.5:9641 list ACL 1234",
		report.LookAtOVNKubernetes:   "ovnverify explain demo/db",
	} {
		r := &report.Report{Host: "w1", Platform: "ovn-kubernetes", Access: access, Findings: []report.Finding{fault(remedy)}}
		commands := commandsOf(layout.Report(r), Run{Command: "check"})
		assert.Contains(t, commands, want)
		assert.NotRegexp(t, `-c (northd|ovn-northd|ovnkube-controller)`, strings.Join(commands, " "))
	}
}

func TestEveryEntryEndsWithACommand(t *testing.T) {
	const row = `ovn-nbctl set Load_Balancer 1234 'vips:"10.0.0.1:80"="10.1.1.1:80"'`
	setRow := report.Remedy{Text: "Correct it.", Command: report.Command{Line: row, Place: report.AtNorthbound}}
	web, byName := expect.Subject{Service: "demo/web", VIP: "10.0.0.1:80"}, []Flag{{Name: "node", Value: "w1"}}
	for name, c := range map[string]struct {
		finding  report.Finding
		platform string
		flags    []Flag
		want     []string
	}{
		"a row to set": {
			report.Finding{Severity: report.Error, Remedy: setRow}, "", []Flag{{Name: "nb", Value: "unix:nb"}},
			[]string{"ovnverify capture w1.tar.gz --nb unix:nb", strings.Replace(row, " ", " --db=unix:nb ", 1)},
		},
		"a row to see": {
			report.Finding{Severity: report.Error, Remedy: report.NarrowACL("1234", "")}, "ovn-kubernetes", byName,
			[]string{"kubectl exec -n ovn pod -c ovnkube-controller -- ovn-nbctl list ACL 1234", "ovnverify capture w1.tar.gz --node w1"},
		},
		"a value to fill in": {
			report.Finding{Severity: report.Error, Remedy: report.SetSettings([]string{"ovn-remote"})}, "", nil,
			[]string{"ovnverify capture w1.tar.gz"},
		},
		"a Service's rows": {
			report.Finding{Kind: report.ServiceDiffers, Severity: report.Error, Subject: web, Remedy: report.LookAtOVNKubernetes}, "ovn-kubernetes", byName,
			[]string{
				"ovnverify explain demo/web --node w1", "kubectl describe service -n demo web",
				"kubectl logs -n ovn pod -c ovnkube-controller | grep demo/web", "ovnverify capture w1.tar.gz --node w1",
			},
		},
		"a policy": {
			report.Finding{Kind: report.Denied, Severity: report.Warning, Subject: web}, "ovn-kubernetes", byName,
			[]string{"ovnverify explain demo/web --node w1", "kubectl get networkpolicies -n demo"},
		},
		"an audit's": {
			report.Finding{Kind: report.ForeignFlow, Severity: report.Warning, Stage: "table 0", Flow: "actions=drop"}, "", nil, []string{"ovnverify audit --verbose"},
		},
		"in flight": {report.Finding{Kind: report.Converging, Severity: report.Warning}, "", nil, []string{"ovnverify check"}},
		"half saved": {
			report.Finding{Kind: report.Unverified, Severity: report.Warning}, "", []Flag{{Name: "from", Value: "db"}}, []string{"ovnverify capture w1.tar.gz # on w1"},
		},
	} {
		r := &report.Report{Host: "w1", Platform: c.platform, Findings: []report.Finding{c.finding}}
		if c.platform != "" {
			r.Access = pod("ovn/pod", "ovnkube-controller")
		}
		assert.Equal(t, c.want, commandsOf(layout.Report(r), Run{Command: "check", Flags: c.flags}), name)
	}
}

func TestClusterCommandsAreForOneOfTheBrokenNodes(t *testing.T) {
	f := fault(report.RecomputeNorthd)
	f.Nodes = []string{"w2", "w3"}
	r := &report.Cluster{
		Findings: []report.Finding{f},
		Nodes: []report.Member{
			{Name: "w1", Report: &report.Report{Verdict: report.Broken}},
			{Name: "w2", Report: &report.Report{Verdict: report.Broken, Platform: "ovn-kubernetes", Access: pod("openshift-ovn-kubernetes/pod2", "northd")}},
			{Name: "w3", Report: &report.Report{Verdict: report.Broken}},
		},
	}
	assert.Equal(t, []string{
		"ovnverify explain demo/db --kubectl oc --node w2", "ovnverify capture w2.tar.gz --kubectl oc --node w2",
		"oc exec -n openshift-ovn-kubernetes pod2 -c northd -- ovn-appctl -t ovn-northd inc-engine/recompute # then likewise on each other node that has it, one at a time",
	}, commandsOf(layout.Cluster(r, false), Run{Command: "cluster", Flags: []Flag{{Name: "kubectl", Value: "oc"}}}))
}

func TestNamesAreSingleWordsInCommands(t *testing.T) {
	for _, name := range append(hostileNames, "--force", "../../etc/passwd") {
		f := fault(report.Remedy{})
		f.Service, f.Nodes = name, []string{name}
		r := &report.Cluster{
			Findings: []report.Finding{f},
			Nodes:    []report.Member{{Name: name, Report: &report.Report{Verdict: report.Broken}}},
		}
		lines := commandsOf(layout.Cluster(r, false), Run{Command: "cluster"})
		look, err := shellquote.Split(lines[0])
		require.NoError(t, err)
		assert.Equal(t, []string{"ovnverify", "explain", "10.0.0.1:80", "--node"}, look[:len(look)-1], name)
		assert.Regexp(t, `^ovnverify capture \w[\w.-]*\.tar\.gz --node `, lines[1])
	}
}
