package report

import "strconv"

const keepTheList = " Keep its other entries: setting it replaces the whole list."

// Remedies for a fault on the way to a backend and back.
var (
	PlugInPort = advice("plug-in-port",
		"Plug the port in, by starting its workload, or take the backend out of the load balancer.").
		orInAnyCluster(plugInPortForService).orForOctavia(startInstance)
	NameRouterPort = advice("name-router-port",
		"Give the switch's port the name of a router port that exists (ovn-nbctl set Logical_Switch_Port PORT "+
			"options:router-port=NAME), or add that port (ovn-nbctl lrp-add).")
	NameNetwork = advice("name-network",
		"Give the port the name of a network that is mapped to a bridge (ovn-nbctl set Logical_Switch_Port PORT "+
			"options:network_name=NAME).")
	RemoveBackend = advice("remove-backend",
		"Take the backend out of the load balancer, or give it a port.").
		orInAnyCluster(removeBackendForService).orForOctavia(removeMember)
	CorrectNextHop = advice("correct-next-hop",
		"Give the route a next hop that exists (ovn-nbctl lr-route-list ROUTER, lr-policy-list ROUTER).")
	AddRoute = advice("add-route",
		"Give the router a route to it (ovn-nbctl lr-route-list ROUTER shows those that it has).")
	UnchainVIPs = advice("unchain-vips",
		"List that VIP's own backends instead: a switch or router balances a connection only once.").
		orInAnyCluster(unchainVIPsForService)
	ShareTransportZone = advice("share-transport-zone",
		"Give the two chassis a transport zone in common: add one of the other's to "+
			"external_ids:ovn-transport-zones."+keepTheList)
	MapNetwork = advice("map-network",
		"Map the network to a bridge of this node: add NETWORK:BRIDGE to external_ids:ovn-bridge-mappings."+
			keepTheList)
	CreateBridge = advice("create-bridge",
		"Create that bridge, or map the network to one that exists in external_ids:ovn-bridge-mappings."+keepTheList)
	AssignGateway = advice("assign-gateway",
		"Assign the gateway to a chassis that is running (the router's options:chassis, or the port's gateway "+
			"chassis).")
	AllowInACL = advice("allow-in-acl",
		"If that is not meant, remove the ACL or allow the clients above it.").
		orInAnyCluster(allowInACLForService).orForOctavia(allowInSecurityGroup)
	AnswerForVIP = advice("answer-for-vip",
		"Unless something outside answers or routes for it, set the load balancer's options:neighbor_responder to "+
			"reachable.")
	AttachToRouter = advice("attach-to-router",
		"Attach the load balancer to the subnet's router too (ovn-nbctl lr-lb-add), which then answers for the VIP. "+
			"No port may have the VIP's address.")
	AttachToClients = advice("attach-to-clients",
		"If those clients are meant to use it, attach the load balancer to their switch too (ovn-nbctl ls-lb-add).")
	DialOwnBackend = advice("dial-own-backend",
		"Have that machine dial its own backend directly, or send from the backend's address.")
	ForceSNAT = advice("force-snat",
		"Have the router replace the clients' address with its own, so that replies return to it (on a gateway "+
			"router, options:lb_force_snat_ip=router_ip).")
	NameSNATAddress = advice("name-snat-address",
		"Unless the backend has a route there, name the router's address on its subnet in options:lb_force_snat_ip.")
	GiveOwnMAC = advice("give-own-mac", "Give each of the two ports a MAC of its own, or remove the one that is left over.")
)

// The commands below change one value, or add to a list. Those of ovn-nbctl that
// set a port's addresses, port security or options would drop what it has.

// EnableRouter takes the UUID of a router's row, since routers may share a name.
func EnableRouter(uuid string) Remedy {
	return advice("enable-router", "Enable the router.").
		curedBy(AtNorthbound, "ovn-nbctl", "set", "Logical_Router", uuid, "enabled=true")
}

// CheckItsNode is for a port that another node should have.
func CheckItsNode(node string) Remedy {
	return advice(LookAtOtherNode.ID, "The cause is on "+node+": check that node.")
}

// EnableRouterPort is for a router's port.
func EnableRouterPort(port string) Remedy {
	return advice("enable-router-port", "Enable the router port.").
		curedBy(AtNorthbound, "ovn-nbctl", "lrp-set-enabled", port, "enabled")
}

// EnableLink is for a switch's port to a router or a physical network.
func EnableLink(port string) Remedy { return advice("enable-link", "Enable the port.").enabling(port) }

// EnableBackendPort is for a backend's own port, which may be disabled on purpose.
func EnableBackendPort(port string) Remedy {
	forService := aboutService("enable-backend-port-for-service",
		"Take the pod out of the Service's endpoints, or else enable the port.")
	return advice("enable-backend-port", "Take the backend out of the load balancer, or else enable the port.").
		enabling(port).orInAnyCluster(forService.enabling(port)).orForOctavia(enableNeutronPort)
}

func (r Remedy) enabling(port string) Remedy {
	return r.curedBy(AtNorthbound, "ovn-nbctl", "lsp-set-enabled", port, "enabled")
}

// AddUnknownAddress is for a localnet port.
func AddUnknownAddress(port string) Remedy {
	return advice("add-unknown-address", "Add the address unknown to the localnet port.").
		curedBy(AtNorthbound, "ovn-nbctl", "add", "Logical_Switch_Port", port, "addresses", "unknown")
}

// LabelInterface binds an interface to its logical port.
func LabelInterface(iface, port string) Remedy {
	return advice("label-interface", "If the interface is that port's, give it its iface-id.").
		curedBy(OnNode, "ovs-vsctl", "set", "Interface", iface, "external_ids:iface-id="+strconv.Quote(port))
}

// AdmitAddress adds an entry, a MAC with its addresses, to a port's port security.
func AdmitAddress(port, entry string) Remedy {
	return advice("admit-address", "If the port is meant to have the address, add it to its port security.").
		curedBy(AtNorthbound, "ovn-nbctl", "add", "Logical_Switch_Port", port, "port_security", strconv.Quote(entry))
}

// These have Kubernetes make the same change.
var (
	plugInPortForService = aboutService("plug-in-port-for-service",
		"Plug the port in by recreating the pod, or take the pod out of the Service's endpoints.")
	removeBackendForService = aboutService("remove-backend-for-service",
		"Take the stale address out of the Service's EndpointSlices, or give it a port by starting its pod.")
	unchainVIPsForService = aboutService("unchain-vips-for-service",
		"In the Service's EndpointSlices, list that VIP's own backends instead: a switch or router balances a "+
			"connection only once.")
	allowInACLForService = advice("allow-in-acl-for-service",
		"If that is not meant, allow the clients in the NetworkPolicy or AdminNetworkPolicy that made the ACL.")
)

// Where no remedy is known to heal the cause, a finding says where to look.
var (
	LookAtBackends = advice("look-at-backends",
		"See whether the backends listen and answer (ovn-sbctl list Service_Monitor).")
	LookAtClaim = advice("look-at-claim",
		"Look in ovn-controller's log for why it does not claim the port, and compare iface-id-ver and "+
			"requested-chassis.")
	LookAtTunnel = advice("look-at-tunnel",
		"See whether ovn-controller is running, and look at the other chassis's encapsulation (ovn-sbctl show).")
	LookAtTransportZones = advice("look-at-transport-zones",
		"Look at external_ids:ovn-transport-zones on all chassis. Two have a tunnel if they have a transport zone in "+
			"common, or if neither has any; so a chassis that gets its first zone, or loses its last, loses tunnels.")
	LookAtParents = advice("look-at-parents",
		"See whether one of the port's options:virtual-parents has the address, and announces it.")
	LookAtVirtualMAC = advice("look-at-virtual-mac",
		"Look at the MAC with which the parent announces the address (ovn-sbctl list MAC_Binding). It must be one "+
			"of the parent's own.")
	LookAtManagementPort = advice("look-at-management-port",
		"Look in ovnkube-node's log for why the node's management port is not set up.")
	LookAtEncap = advice("look-at-encap",
		"Look at what writes that chassis's Encap row (ovn-sbctl show): its own ovn-controller or, in another "+
			"interconnect zone, ovn-kubernetes or ovn-ic.")
	LookAtTunnelKeys = advice("look-at-tunnel-keys",
		"Look at requested-tnl-key of the switch and its ports in both zones (ovn-nbctl list Logical_Switch, "+
			"Logical_Switch_Port). They must agree.")
	LookAtBypass = advice("look-at-bypass",
		"Look at what keeps the client's packets out of conntrack, such as an allow-stateless ACL, and at which "+
			"gateway port the VIP belongs to.")
	LookAtNAT           = advice("look-at-nat", "Look at the NAT rules of the routers on the way (ovn-nbctl lr-nat-list ROUTER).")
	LookAtHairpinSource = advice("look-at-hairpin-source",
		"See whether a router gives the client the address that hairpins use: the VIP's, or options:hairpin_snat_ip.")
	LookAtMissingRouter = advice("look-at-missing-router",
		"See whether the switch should have a router port on that subnet (ovn-nbctl show).")
	ConnectRouterPort = advice("connect-router-port",
		"If it is meant to be in use, give its switch a port of the type router, with its name as options:router-port.")
	LookAtAddress   = advice("look-at-address", "See whether the address is right, and its workload runs.")
	DialServicePort = advice("dial-service-port", "Connect to a port and a protocol that the Service has.")
	LookAtOtherNode = advice("look-at-other-node", "Check the node where that port belongs.")
	LookAtFlows     = advice("look-at-flows",
		"Look at that stage's logical flows (ovn-sbctl lflow-list), and at whether the bridge has them.")
	LookAtRouterRules = advice("look-at-router-rules",
		"Look at the router's policies and routes (ovn-nbctl lr-policy-list ROUTER, lr-route-list ROUTER).")
	LookAtLink = advice("look-at-link",
		"Look at the interface on the host and in the workload (ip link): one of its ends is down.")
	LookAtPods = advice("look-at-pods",
		"See whether those workloads and ovn-controller run, and look at the interfaces (ovs-vsctl show).")
	TraceByHand = advice("trace-by-hand",
		"Try a real connection. \"ovnverify audit\" says whether the bridge has flows that are not OVN's.")
	TraceToOtherNode = advice("trace-to-other-node", "The cause is on that node. \"ovnverify trace\" shows the way there, and the cure.")
	CheckWholeNode   = advice("check-whole-node", "Check the whole node.")
)
