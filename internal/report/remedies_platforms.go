package report

import "github.com/ovnverify/ovnverify/ovnnb"

// Remedies for the rows of Octavia, Kube-OVN and Incus. None is a tested cure, so none has a command.
var (
	SyncOctavia = advice("sync-octavia",
		"Do not edit the row: Octavia's OVN provider owns it. Look for the load balancer's id in the logs of "+
			"octavia-api and octavia-driver-agent. From provider 8.0.0, octavia-ovn-db-sync-util writes the rows "+
			"again from Octavia's database; that may help, but is not a tested cure.")
	AvoidMembersFloatingIP = advice("avoid-members-floating-ip",
		"The VIP itself works. Reach the member through the VIP, or at its floating IP on another port.")
	LookAtKubeOVNAttachment = advice("look-at-kube-ovn-attachment",
		"Kube-OVN attaches a VPC's rows when it handles a Subnet or a RouterLBRule: check that kube-ovn-controller "+
			"is running, and search its leader's log for that name.")
	startInstance     = advice("start-instance", "Start the member's instance, or take the member out of its pool.")
	removeMember      = advice("remove-member", "Take the member out of its pool, or give its address to a port.")
	enableNeutronPort = advice("enable-neutron-port",
		"Take the member out of its pool, or else enable its port in Neutron.")
	allowInSecurityGroup = advice("allow-in-security-group",
		"If that is not meant, allow the clients in the security group. A member sees their own addresses.")
	leaveRowToIncus = advice("leave-row-to-incus",
		"Do not edit or delete the row: Incus or LXD owns it. Look at the network's forward or load balancer.")
	ConnectUnderlay = advice("connect-underlay",
		"If these pods are meant to reach the overlay, look at their Subnet's u2oInterconnection.")
	LookAtKubeProxy = advice("look-at-kube-proxy",
		"Look at kube-proxy on the client's node: its log, and its rules for the Service.")
)

// AnswerOnSubnet is for a VIP that Octavia or Kube-OVN has put on its clients' subnet, where nothing answers for it.
func AnswerOnSubnet(lb *ovnnb.LoadBalancer) Remedy {
	const id = "answer-on-subnet"
	if lb.OctaviaID != "" {
		return advice(id, "See whether the VIP's subnet is on a router, and that router has the load balancer. "+
			"The VIP's own port never answers.")
	}
	return advice(id, "Give the SwitchLBRule a VIP outside its VPC's subnets.")
}
