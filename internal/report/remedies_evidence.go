package report

// Remedies for evidence that is absent, cut or of another node.
var (
	CollectAgain = advice("collect-again", "Collect it again with \"ovnverify capture\" on the node.")
	CollectUncut = advice("collect-uncut",
		"Collect it again, with \"ovnverify capture\" or an sos report that is not cut.")
	SaveTogether   = advice("save-together", "Save them again at one moment, or check the live cluster.")
	GiveSouthbound = advice("give-southbound",
		"Give the southbound database's address with --sb, or its file with --from.")
	UseOneDeployment = advice("use-one-deployment",
		"Use the two databases of one deployment; with interconnect, each node has its own pair.")
	RefillNorthbound = advice("refill-northbound",
		"If the northbound database was recreated, see why the platform's controller has not filled it again. "+
			"Otherwise, use the databases that this node's ovn-controller is connected to.")
	NameChassis   = advice("name-chassis", "Say which node this is, with --chassis.")
	LookAtChassis = advice("look-at-chassis", "Check that ovn-controller is running, or name the node with --chassis.")
	UseOwnBridge  = advice("use-own-bridge",
		"Use this node's integration bridge, and the databases that its ovn-controller is connected to.")
	// CaptureFlows asks for no dump by hand, since one of all groups can abort ovs-vswitchd.
	CaptureFlows = advice("capture-flows", "Get the node's flows: \"ovnverify capture\" saves them.")
)

// Remedies for what an audit finds.
var (
	LookForParseError = advice("look-for-parse-error",
		"Look for \"error parsing\" in ovn-controller's log, which names only some of the logical flows that it "+
			"refuses. Those need a corrected row or a newer OVN. If it refuses none, the flow was lost: "+
			"then restart ovn-controller on this node.")
	LookForRefusal = advice("look-for-refusal",
		"OVN refuses this logical flow. Look for \"error parsing\" in ovn-controller's log, and correct the row "+
			"that it was made from.")
	LookForExcludedFlow = advice("look-for-excluded-flow",
		"If ovs-vswitchd's log says \"excluded from the response\", the flow is installed. With a few more such rules "+
			"it would not fit: merge them, or spread them over several priorities.")
	UseSilentSink = advice("use-silent-sink",
		"If this port must send, make another one the mirror's sink. OVN gives the two one match, and a restart "+
			"does not change which it installs.")
	CorrectMatch   = advice("correct-match", "Correct the match in the northbound database.")
	FindFlowWriter = advice("find-flow-writer",
		"Find out what added it, and whether it is needed. To remove it, with every other flow that is not "+
			"OVN's, restart ovn-controller on this node.")
	LookForPortInLog = advice("look-for-port-in-log",
		"See whether ovn-controller is running and connected, and look for the port's name in its log.")
	CompareEncapsulations = advice("compare-encapsulations",
		"Compare the encapsulations and transport zones of the two chassis, and look for the tunnel's error in "+
			"\"ovs-vsctl show\".")
)
