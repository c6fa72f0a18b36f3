package render

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/report"
)

func commandsOf(r Report, run Run) (lines []string) {
	if run.Program == nil {
		run.Program = []string{"ovnverify"}
	}
	for _, c := range r.document(Options{Run: run}).Entries[0].Commands {
		lines = append(lines, strings.TrimSuffix(c.Line+" # "+c.Remark, " # "))
	}
	return lines
}

func fault(remedy string) diff.Finding {
	return diff.Finding{Kind: diff.Punted, Severity: diff.Error, Subject: diff.Subject{Service: "demo/db", VIP: "10.0.0.1:80"}, Remedy: remedy}
}

func TestCommandsReachTheNodeAsTheRunDid(t *testing.T) {
	const restart = "ovn-appctl -t ovn-controller exit --restart"
	for name, c := range map[string]struct {
		run           Run
		platform, via string
		want          []string
	}{
		"on the node": {Run{Command: "check"}, "ovn-kubernetes", "", []string{
			"ovnverify explain demo/db", "ovnverify audit", "ovnverify capture w1.tar.gz", restart,
		}},
		"by name, as a plugin": {
			Run{Program: []string{"kubectl", "ovnverify"}, Command: "check", Flags: []Flag{{Name: "node", Value: "w1"}, {Name: "context", Value: "prod"}}},
			"ovn-kubernetes", "ovn-kubernetes/ovnkube-node-x", []string{
				"kubectl ovnverify explain demo/db --node w1 --context prod", "kubectl ovnverify audit --node w1 --context prod",
				"kubectl ovnverify capture w1.tar.gz --node w1 --context prod",
				"kubectl --context prod exec -n ovn-kubernetes ovnkube-node-x -c ovn-controller -- " + restart,
			},
		},
		"over ssh": {Run{Command: "explain", Flags: []Flag{{Name: "exec", Value: "ssh w1"}, {"ssl-chain-only", "true", true}}, Exec: []string{"ssh", "w1"}}, "openstack", "", []string{
			"ovnverify audit --exec 'ssh w1' --ssl-chain-only", "ovnverify capture w1.tar.gz --exec 'ssh w1' --ssl-chain-only",
			"ssh w1 systemctl restart ovn-controller # on w1, or restart the container that runs it",
		}},
		"saved": {Run{Command: "check", Flags: []Flag{{Name: "from", Value: "sos report.tar"}}}, "ovn-kubernetes", "", []string{
			"ovnverify explain demo/db --from 'sos report.tar'", "ovnverify audit --from 'sos report.tar'", restart + " # in the ovn-controller container of the ovnkube-node pod on w1",
		}},
		"read from a watch": {Run{Command: "watch"}, "ovn-kubernetes", "", []string{
			"ovnverify explain demo/db --node w1", "ovnverify audit --node w1", "ovnverify capture w1.tar.gz --node w1", restart + " # in the ovn-controller container of the ovnkube-node pod on w1",
		}},
		"Kube-OVN": {Run{Command: "check"}, "kube-ovn", "", []string{"ovnverify explain demo/db", "ovnverify audit", "ovnverify capture w1.tar.gz"}},
	} {
		r := &diff.Report{Host: "w1", Platform: c.platform, Via: c.via, Findings: []diff.Finding{fault(report.RestartController.String())}}
		assert.Equal(t, c.want, commandsOf(Node(r), c.run), name)
	}
}

func TestEveryEntryEndsWithACommand(t *testing.T) {
	const row = `ovn-nbctl set Load_Balancer 1234 'vips:"10.0.0.1:80"="10.1.1.1:80"'`
	web, byName := diff.Subject{Service: "demo/web", VIP: "10.0.0.1:80"}, []Flag{{Name: "node", Value: "w1"}}
	for name, c := range map[string]struct {
		finding  diff.Finding
		platform string
		flags    []Flag
		want     []string
	}{
		"a row to set": {
			diff.Finding{Severity: diff.Error, Remedy: "Correct it. To do that: " + row}, "", []Flag{{Name: "nb", Value: "unix:nb"}},
			[]string{"ovnverify capture w1.tar.gz --nb unix:nb", `ovn-nbctl --db=unix:nb set Load_Balancer 1234 vips:\"10.0.0.1:80\"=\"10.1.1.1:80\"`},
		},
		"a row to see": {
			diff.Finding{Severity: diff.Error, Remedy: "Narrow the ACL. To see it: ovn-nbctl list ACL 1234"}, "ovn-kubernetes", byName,
			[]string{"kubectl exec -n ovn pod -c ovn-controller -- ovn-nbctl list ACL 1234", "ovnverify capture w1.tar.gz --node w1"},
		},
		"a value to fill in": {
			diff.Finding{Severity: diff.Error, Remedy: "Set it, or: ovs-vsctl set Open_vSwitch . external_ids:ovn-remote=VALUE"}, "", nil,
			[]string{"ovnverify capture w1.tar.gz"},
		},
		"a Service's rows": {
			diff.Finding{Kind: diff.ServiceDiffers, Severity: diff.Error, Subject: web, Remedy: report.LookAtOVNKubernetes.String()}, "ovn-kubernetes", byName,
			[]string{
				"ovnverify explain demo/web --node w1", "kubectl describe service -n demo web",
				"kubectl logs -n ovn pod -c ovnkube-controller | grep demo/web", "ovnverify capture w1.tar.gz --node w1",
			},
		},
		"a policy": {
			diff.Finding{Kind: diff.Denied, Severity: diff.Warning, Subject: web}, "ovn-kubernetes", byName,
			[]string{"ovnverify explain demo/web --node w1", "kubectl get networkpolicies -n demo"},
		},
		"an audit's": {
			diff.Finding{Kind: diff.ForeignFlow, Severity: diff.Warning, Stage: "table 0", Flow: "actions=drop"}, "", nil, []string{"ovnverify audit --verbose"},
		},
		"in flight": {diff.Finding{Kind: diff.Converging, Severity: diff.Warning}, "", nil, []string{"ovnverify check"}},
		"half saved": {
			diff.Finding{Kind: diff.Unverified, Severity: diff.Warning}, "", []Flag{{Name: "from", Value: "db"}}, []string{"ovnverify capture w1.tar.gz # on w1"},
		},
	} {
		r := &diff.Report{Host: "w1", Platform: c.platform, Findings: []diff.Finding{c.finding}}
		if c.platform != "" {
			r.Via = "ovn/pod"
		}
		assert.Equal(t, c.want, commandsOf(Node(r), Run{Command: "check", Flags: c.flags}), name)
	}
}

func TestClusterCommandsAreForOneOfTheBrokenNodes(t *testing.T) {
	r := &ovnverify.ClusterReport{
		Findings: []ovnverify.ClusterFinding{{Finding: fault(report.RecomputeNorthd.String()), Nodes: []string{"w2", "w3"}}},
		Nodes: []ovnverify.NodeResult{
			{Name: "w1", Verdict: diff.Broken},
			{Name: "w2", Verdict: diff.Broken, Platform: "ovn-kubernetes", Via: "openshift-ovn-kubernetes/pod2"},
			{Name: "w3", Verdict: diff.Broken},
		},
	}
	assert.Equal(t, []string{
		"ovnverify explain demo/db --kubectl oc --node w2", "ovnverify capture w2.tar.gz --kubectl oc --node w2",
		"oc exec -n openshift-ovn-kubernetes pod2 -c northd -- ovn-appctl -t ovn-northd inc-engine/recompute # then likewise on each other node that has it, one at a time",
	}, commandsOf(Cluster(r), Run{Command: "cluster", Flags: []Flag{{Name: "kubectl", Value: "oc"}}}))
}

func TestNamesAreSingleWordsInCommands(t *testing.T) {
	for _, name := range append(hostileNames, "--force", "../../etc/passwd") {
		f := fault("")
		f.Service = name
		r := &ovnverify.ClusterReport{
			Findings: []ovnverify.ClusterFinding{{Finding: f, Nodes: []string{name}}},
			Nodes:    []ovnverify.NodeResult{{Name: name, Verdict: diff.Broken}},
		}
		lines := commandsOf(Cluster(r), Run{Command: "cluster"})
		look, err := shellquote.Split(lines[0])
		require.NoError(t, err)
		assert.Equal(t, []string{"ovnverify", "explain", "10.0.0.1:80", "--node"}, look[:len(look)-1], name)
		assert.Regexp(t, `^ovnverify capture \w[\w.-]*\.tar\.gz --node `, lines[1])
	}
}
