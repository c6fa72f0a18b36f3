package report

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
	leaveRowToIncus = advice("leave-row-to-incus",
		"Do not edit or delete the row: Incus or LXD owns it. Look at the network's forward or load balancer on that address.")
	LookAtKubeProxy = advice("look-at-kube-proxy",
		"Look at kube-proxy on the client's node: its log, and its rules for the Service.")
)
