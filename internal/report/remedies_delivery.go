package report

// Remedies for a fault on the way to a backend and back.
var (
	PlugInPort = advice("plug-in-port",
		"Plug the port in, by recreating the pod or starting the machine, or take the backend out of the load "+
			"balancer.").
		orForService(plugInPortForService)
	EnableRouterPort = advice("enable-router-port", "Enable the router port (ovn-nbctl lrp-set-enabled).")
	EnableRouter     = advice("enable-router",
		"Enable the router (ovn-nbctl set Logical_Router NAME enabled=true).")
	NameRouterPort = advice("name-router-port",
		"Give the switch's port the name of a router port that exists (options:router-port), or add that port "+
			"(ovn-nbctl lrp-add).")
	AddUnknownAddress = advice("add-unknown-address",
		"Give the localnet port the address unknown (ovn-nbctl lsp-set-addresses).")
	EnableLink        = advice("enable-link", "Enable the port (ovn-nbctl lsp-set-enabled).")
	EnableBackendPort = advice("enable-backend-port",
		"Enable the port (ovn-nbctl lsp-set-enabled), or take the backend out of the load balancer.").
		orForService(enableBackendPortForService)
	RemoveBackend = advice("remove-backend",
		"Take the backend out of the load balancer, or give it a port. In Kubernetes, look for a stale address in "+
			"the Service's EndpointSlices.").
		orForService(removeBackendForService)
	CorrectNextHop = advice("correct-next-hop",
		"Give the route a next hop that exists (ovn-nbctl lr-route-list, lr-policy-list).")
	AddRoute = advice("add-route",
		"Give the router a route to it (ovn-nbctl lr-route-list shows those that it has).")
	AdmitAddress = advice("admit-address",
		"Add the address to the port's port security (ovn-nbctl lsp-set-port-security).")
	UnchainVIPs = advice("unchain-vi-ps",
		"List that VIP's own backends instead: a switch or router balances a connection only once.").
		orForService(unchainVIPsForService)
	ShareTransportZone = advice("share-transport-zone",
		"Give the two chassis a transport zone in common (external_ids:ovn-transport-zones).")
	MapNetwork = advice("map-network",
		"Map the network to a bridge of this node (external_ids:ovn-bridge-mappings).")
	CreateBridge = advice("create-bridge",
		"Create that bridge, or map the network to one that exists (external_ids:ovn-bridge-mappings).")
	AssignGateway = advice("assign-gateway",
		"Assign the gateway to a chassis that is running (the router's options:chassis, or the port's gateway "+
			"chassis).")
	AllowInACL = advice("allow-in-acl",
		"If that is not meant, remove the ACL or allow the clients above it. In Kubernetes, look at the "+
			"NetworkPolicies.").
		orForService(allowInACLForService)
	AnswerForVIP = advice("answer-for-vip",
		"Unless something outside answers or routes for it, set the load balancer's options:neighbor_responder to "+
			"reachable.")
	ChangeProbeSource = advice("change-probe-source",
		"Remove the entry from ip_port_mappings, and add it again with a free address of the backend's subnet as "+
			"its source.")
)

// These have Kubernetes make the same change.
var (
	plugInPortForService = aboutService("plug-in-port-for-service",
		"Plug the port in by recreating the pod, or take the pod out of the Service's endpoints.")
	enableBackendPortForService = aboutService("enable-backend-port-for-service",
		"Enable the port (ovn-nbctl lsp-set-enabled), or take the pod out of the Service's endpoints.")
	removeBackendForService = aboutService("remove-backend-for-service",
		"Take the stale address out of the Service's EndpointSlices, or give it a port by starting its pod.")
	unchainVIPsForService = aboutService("unchain-vi-ps-for-service",
		"In the Service's EndpointSlices, list that VIP's own backends instead: a switch or router balances a "+
			"connection only once.")
	allowInACLForService = advice("allow-in-acl-for-service",
		"If that is not meant, allow the clients in the NetworkPolicy or AdminNetworkPolicy that made the ACL.")
)

// Where no remedy is known to heal the cause, a finding says where to look.
var (
	LookAtBackends = advice("look-at-backends",
		"Look at whether the backends listen and answer (ovn-sbctl list Service_Monitor).")
	LookAtClaim = advice("look-at-claim",
		"Look in ovn-controller's log for why it does not claim the port, and compare iface-id-ver and "+
			"requested-chassis.")
	LookAtTunnel = advice("look-at-tunnel",
		"Look at whether ovn-controller is running, and at the other chassis's encapsulation (ovn-sbctl show).")
	LookAtOtherNode = advice("look-at-other-node", "Look at the node that should have it.")
	LookAtFlows     = advice("look-at-flows",
		"Look at that stage's logical flows (ovn-sbctl lflow-list), and at whether the bridge has them.")
	LookAtRouterRules = advice("look-at-router-rules",
		"Look at the router's policies and routes (ovn-nbctl lr-policy-list, lr-route-list).")
	CheckWholeNode = advice("check-whole-node", "Check the whole node.")
)
