package report

// Remedies for a daemon that is out of step, and for a sample that could not decide.
var (
	RestartController = advice("restart-controller",
		"Restart ovn-controller on this node. A recompute is not enough: it compares with its own memory, not with the bridge.")
	RecomputeNorthd = advice("recompute-northd",
		"Check that ovn-northd is running and active (ovn-appctl -t ovn-northd status). If it is, make it recompute.").
		curedBy(AtNorthd, "ovn-appctl", "-t", "ovn-northd", "inc-engine/recompute")

	CheckAgain     = advice("check-again", "Check again.")
	CheckWhenQuiet = advice("check-when-quiet", "Check it again when it is quiet.")
	CheckOneSample = advice("check-one-sample",
		"Check again. If the node can be read only once, --settle 0s judges it by one sample.")
	CheckAnotherNode = advice("check-another-node",
		"Check a node that has one of its switches or is its router's active gateway.")
)
