package report

import "strings"

// Remedies for a daemon that is out of step.
var (
	// RestartController has no Command, since its steps differ by platform.
	RestartController = advice("restart-controller",
		`Restart ovn-controller on this node, using "exit --restart": a plain stop deletes its tunnels. `+
			"A recompute is not enough.")
	RecomputeNorthd = advice("recompute-northd",
		"Check that ovn-northd is running and active (ovn-appctl -t ovn-northd status). If it is, make it recompute.").
		curedBy(AtNorthd, "ovn-appctl", "-t", "ovn-northd", "inc-engine/recompute")
)

// These take the place of RestartController where a restart would not help, or would do harm.
var (
	FinishUpgrade = advice("finish-upgrade",
		"Finish the upgrade, so that this node's ovn-controller has the same release as ovn-northd. "+
			"Until then, leave its settings alone: an older one cannot parse the new flows, and every Service would stop.")
	LookForVersionMismatch = advice("look-for-version-mismatch",
		`Look for "mismatch with northd version" in ovn-controller's log: with ovn-match-northd-version set, `+
			"it installs nothing while the versions differ. If that is there, finish the upgrade. "+
			"A restart helps only if that line is absent.")
	StartController = advice("start-controller",
		"If ovn-controller is being restarted, wait for it. If not, start it; its log says why it ended.")
	WaitForController = advice("wait-for-controller",
		"Wait until ovn-controller has caught up, and check again. A restart would only make it start over.")
	LookAtSilentController = advice("look-at-silent-controller",
		"See whether ovn-controller is using the processor (top). If it is, wait: "+
			"a restart would only make it start over. "+
			"If it stays idle, it is stuck: end it with SIGKILL, which keeps its tunnels, and start it again.")
	ReconnectController = advice("reconnect-controller",
		"Look at why it cannot reach the southbound database: its log, external_ids:ovn-remote and its certificate. "+
			"A restart does not help.")
	LookAtRefusal = advice("look-at-refusal",
		"The quoted log line names a feature that Open vSwitch lacks, or a limit: see to that. "+
			"A restart does not help: the same flows would be refused again.")
)

// Remedies for a daemon that is not at work.
var (
	ResumeController = advice("resume-controller",
		"Resume the paused ovn-controller, unless someone is debugging it. "+
			"Restart ovn-controller only if a fault remains.").
		curedBy(OnNode, "ovn-appctl", "-t", "ovn-controller", "debug/resume")
	ResumeNorthd = advice("resume-northd",
		"Resume ovn-northd, unless someone is debugging it. If a fault remains, give it inc-engine/recompute.").
		curedBy(AtNorthd, "ovn-appctl", "-t", "ovn-northd", "resume")
	StartNorthd = advice("start-northd",
		"If ovn-northd is being restarted, wait for it. If not, start it; its log says why it ended.")
	ContinueProcess = advice("continue-process", "Find out who stopped the process, and let it go on with SIGCONT.")
	LookAtContainer = advice("look-at-container",
		"See why it ended: kubectl describe pod, and kubectl logs --previous for that container.")
	EndFlowRestore = advice("end-flow-restore",
		"If Open vSwitch is being restarted, wait for that to end. If not, remove the setting.").
		curedBy(OnNode, "ovs-vsctl", "remove", "Open_vSwitch", ".", "other_config", "flow-restore-wait")
)

// SetSettings is for an ovn-controller that waits for some of Open vSwitch's external_ids.
// It has no Command, since the values are for the reader to fill in.
func SetSettings(names []string) Remedy {
	return advice("set-settings", "Set it where the node is configured, or: ovs-vsctl set Open_vSwitch . external_ids:"+
		strings.Join(names, "=VALUE external_ids:")+"=VALUE")
}

// Remedies for samples that could not decide.
var (
	CheckAgain     = advice("check-again", "Check again.")
	CheckWhenQuiet = advice("check-when-quiet", "Check it again once it has stopped changing.")
	CheckOneSample = advice("check-one-sample",
		"Check again. If the node can be read only once, --settle 0s judges it by one sample.")
	TraceBetweenNodes = advice("trace-between-nodes",
		"Trace a connection between pods of the two nodes, live or from captures of both.")
	CheckAnotherNode = advice("check-another-node",
		"Check a node that has one of its switches or is its router's active gateway.")
)
