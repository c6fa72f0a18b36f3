package delivery

// The remedies. A test applies each, and sees it heal.
const (
	remedyPlugIn           = "Plug the port in, by recreating the pod or starting the machine, or take the backend out of the load balancer."
	remedyEnableRouterPort = "Enable the router port (ovn-nbctl lrp-set-enabled)."
	remedyEnableRouter     = "Enable the router (ovn-nbctl set Logical_Router NAME enabled=true)."
	remedyRouterPort       = "Give the switch's port the name of a router port that exists (options:router-port), or add that port (ovn-nbctl lrp-add)."
	remedyUnknown          = "Give the localnet port the address unknown (ovn-nbctl lsp-set-addresses)."
	remedyEnableLink       = "Enable the port (ovn-nbctl lsp-set-enabled)."
	remedyEnablePort       = "Enable the port (ovn-nbctl lsp-set-enabled), or take the backend out of the load balancer."
	remedyNoPort           = "Take the backend out of the load balancer, or give it a port. In Kubernetes, look for a stale address in the Service's EndpointSlices."
	remedyNextHop          = "Give the route a next hop that exists (ovn-nbctl lr-route-list, lr-policy-list)."
	remedyRoute            = "Give the router a route to it (ovn-nbctl lr-route-list shows those that it has)."
	remedySecurity         = "Add the address to the port's port security (ovn-nbctl lsp-set-port-security)."
	remedyChain            = "List that VIP's own backends instead: a switch or router balances a connection only once."
	remedyZones            = "Give the two chassis a transport zone in common (external_ids:ovn-transport-zones)."
	remedyMapping          = "Map the network to a bridge of this node (external_ids:ovn-bridge-mappings)."
	remedyBridge           = "Create that bridge, or map the network to one that exists (external_ids:ovn-bridge-mappings)."
	remedyGateway          = "Assign the gateway to a chassis that is running (the router's options:chassis, or the port's gateway chassis)."
	remedyACL              = "If that is not meant, remove the ACL or allow the clients above it. In Kubernetes, look at the NetworkPolicies."
	remedyResponder        = "Unless something outside answers or routes for it, set the load balancer's options:neighbor_responder to reachable."
	remedyProbe            = "Remove the entry from ip_port_mappings, and add it again with a free address of the backend's subnet as its source."
)

// inServiceTerms has Kubernetes make the same change, where ovn-kubernetes owns the rows.
var inServiceTerms = map[string]string{
	remedyPlugIn:     "Plug the port in by recreating the pod, or take the pod out of the Service's endpoints.",
	remedyEnablePort: "Enable the port (ovn-nbctl lsp-set-enabled), or take the pod out of the Service's endpoints.",
	remedyNoPort:     "Take the stale address out of the Service's EndpointSlices, or give it a port by starting its pod.",
	remedyChain:      "In the Service's EndpointSlices, list that VIP's own backends instead: a switch or router balances a connection only once.",
	remedyACL:        "If that is not meant, allow the clients in the NetworkPolicy or AdminNetworkPolicy that made the ACL.",
}

// Where no remedy is known to heal the cause, a finding says where to look.
const (
	lookAtBackends    = "Look at whether the backends listen and answer (ovn-sbctl list Service_Monitor)."
	lookAtClaim       = "Look in ovn-controller's log for why it does not claim the port, and compare iface-id-ver and requested-chassis."
	lookAtTunnel      = "Look at whether ovn-controller is running, and at the other chassis's encapsulation (ovn-sbctl show)."
	lookAtOtherNode   = "Look at the node that should have it."
	lookAtFlows       = "Look at that stage's logical flows (ovn-sbctl lflow-list), and at whether the bridge has them."
	lookAtRouterRules = "Look at the router's policies and routes (ovn-nbctl lr-policy-list, lr-route-list)."
)
