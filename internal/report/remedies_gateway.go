package report

// GatewayCheck is the name of the check of the gateway bridges.
const GatewayCheck = "gateway"

// RestartOVNKubeNode has no Command, since a pod's containers differ by installation.
var RestartOVNKubeNode = advice("restart-ovnkube-node",
	"Restart ovnkube-node on this node: it runs in the container ovnkube-controller, "+
		"and nothing else writes this bridge's flows. Its log says why it has not.")

// ForGateway returns the remedy for a gateway bridge's wrong flows.
func ForGateway(bridge string, byOVNKube bool) Remedy {
	if byOVNKube {
		return RestartOVNKubeNode
	}
	return advice("look-at-gateway", "Look at the bridge's flows, and at whatever wrote them: OVN does not.").
		shownBy(OnNode, "ovs-ofctl", "dump-flows", bridge)
}
