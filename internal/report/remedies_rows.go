package report

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Remedies for a load balancer's row, and for what OVN made of it.
var (
	RemoveDuplicate = advice("remove-duplicate", "Remove the VIP from all but one of them.").
			orForService(separateServices)
	AttachToSwitch = advice("attach-to-switch",
		"Attach a load balancer to the switch itself: ovn-northd does not set up NAT for inherited ones alone.")
	AttachToSwitches = advice("attach-to-switches",
		"Attach the load balancer to the router's switches, or to a gateway router.").
		orForService(leaveRowAlone)
	AttachOrDelete = advice("attach-or-delete", "Attach it, or delete it.").
			orForService(leaveRowAlone)
	FillPortlessVIP = advice("fill-portless-vip",
		"The same address without a port has no backends, and its event outranks this VIP. Give it backends, or "+
			"remove it.")
	CheckWithSouthbound = advice("check-with-southbound",
		"Either ovn-northd or ovn-controller is behind. Check again with the southbound database, which tells "+
			"them apart.")
	LookAtStatelessNAT = advice("look-at-stateless-nat",
		"Look at the load balancer's option use_stateless_nat: it is meant for routers with several gateway "+
			"ports.")
	LookAtSkipConntrack = advice("look-at-skip-conntrack",
		"Look at where that option is set, which is in Kube-OVN's settings, and at whether it should cover this "+
			"VIP.")
	AskNodeDNS = advice("ask-node-dns",
		"Ask that address from a pod of this node, and look at the node's DNS cache.")
	IgnoreOrphanGroup = advice("ignore-orphan-group",
		"It does no harm, and needs no cure. It goes when ovn-controller next restarts.")
	MatchReleases = advice("match-releases",
		"Run the same release of ovn-northd and ovn-controller. Look for \"error parsing actions\" in "+
			"ovn-controller's log.")
	ClearAffinity = advice("clear-affinity",
		"Clear the load balancer's affinity_timeout. No restart helps: this ovn-northd cannot give its returning "+
			"clients their own SNAT flag.").
		orForService(clearAffinityOfService)
	DropRouterTemplate = advice("drop-router-template",
		"Write the VIP without a template. No restart helps: this ovn-northd does not let a template's packets "+
			"reach the router's own address.").
		orForService(dropRouterTemplates)
	AddPortMapping = advice("add-port-mapping",
		"Give the backend an entry in the load balancer's ip_port_mappings, as PORT:SOURCE_ADDRESS without a "+
			"prefix length.").
		orForService(leaveRowAlone)
	LookAtPortMappings = advice("look-at-port-mappings",
		"Look at the load balancer's ip_port_mappings, which should name each backend's port.")
	HashIPv6 = advice("hash-ipv6",
		"Add ipv6_src to selection_fields, which needs OVN 25.03. Or add tp_src, if a client need not stay on one "+
			"backend.").
		orForService(shortenAffinity)
	DefineVariable = advice("define-variable",
		"Give the variable a value in this chassis's Chassis_Template_Var row.").
		orForService(lookAtNodeAnnotations)
	DropTemplateOrAffinity = advice("drop-template-or-affinity",
		"Write the load balancer without a template, or clear affinity_timeout.").
		orForService(turnOffAffinity)
	DropTemplate = advice("drop-template", "Write the VIP without a template.").
			orForService(turnOffTemplates)
)

// These are for a row that ovn-kubernetes owns. Each has it make the change, or says where to look.
var (
	separateServices = advice("separate-services",
		"Give all but one of these Services another external IP or port.")
	turnOffAffinity  = aboutService("turn-off-affinity", "Set the Service's sessionAffinity to None.")
	turnOffTemplates = advice("turn-off-templates",
		"Run ovn-kubernetes without --enable-svc-template-support, which makes templates of NodePorts.")
	clearAffinityOfService = aboutService("clear-affinity-of-service", turnOffAffinity.Text+
		" No restart helps: this ovn-northd cannot give its returning clients their own SNAT flag.")
	dropRouterTemplates = advice("drop-router-templates", turnOffTemplates.Text+
		" No restart helps: this ovn-northd does not let a template's packets reach the router's own address.")
	shortenAffinity = aboutService("shorten-affinity",
		"Set the Service's sessionAffinityConfig.clientIP.timeoutSeconds below 86400. At exactly that, "+
			"ovn-kubernetes hashes instead of remembering clients.")
	lookAtNodeAnnotations = advice("look-at-node-annotations",
		"Look at the Node's annotations k8s.ovn.org/host-cidrs and k8s.ovn.org/node-chassis-id, from which "+
			"ovn-kubernetes sets it.")
	leaveRowAlone = Remedy{
		ID: "leave-row-alone", SeeServiceLog: true,
		Text: "Do not edit the row: ovn-kubernetes owns it, and would write it again. Look at the Service, and for its " +
			"name in ovnkube-controller's log" + whereCentral,
	}
)

// whereCentral ends a sentence about ovnkube-controller, which only interconnect has.
const whereCentral = " (ovnkube-master's on MicroShift and with central databases, as in OpenShift up to 4.13)."

// These are for the rows of other platforms, which many Services may share.
var (
	leaveRowToKubeOVN = advice("leave-row-to-kube-ovn",
		"Do not edit or delete the row: Kube-OVN keeps all of a VPC's Services in it. Look at the Service and at its "+
			"Subnets' enableLb, and for the row's name in the log of kube-ovn-controller's leader.")
	leaveRowToOctavia = advice("leave-row-to-octavia",
		"Do not edit or delete the row: Octavia's OVN provider owns it. Look at the load balancer's listeners, pools "+
			"and members in Octavia, and for its id in the provider's log.")
)

// Remedies for a row that is not what its Service asks for. An edit to the row would not last.
var (
	LookAtOVNKubernetes = Remedy{
		ID: "look-at-ovn-kubernetes", SeeServiceLog: true,
		Text: "ovn-kubernetes writes this node's load balancers: check that its ovnkube-controller is running, and " +
			"search that log for the Service" + whereCentral,
	}
	LookAtKubeOVN = advice("look-at-kube-ovn",
		"Kube-OVN writes these load balancers: check that kube-ovn-controller is running, and search its leader's "+
			"log for the Service.")
	UseOneTargetPort = aboutService("use-one-target-port",
		"Give all of the Service's pods one target port, or upgrade ovn-kubernetes.")
	ListAllObjects = advice("list-all-objects",
		"Save all of the objects, and give that file in their place: "+
			"kubectl get services,endpointslices,nodes,namespaces -A -o json")
	GiveObjects = advice("give-objects",
		"Give ovnverify the cluster's Services and EndpointSlices, or leave out --kubernetes.")
)

// CorrectEntry is for a VIP that OVN does not accept.
func CorrectEntry(v *expect.VIP) Remedy {
	const id, text = "correct-entry", "Correct it where the load balancer is managed"
	r := advice(id, text+".")
	tidy := strings.Join(endpoint.Strings(v.Backends), ",")
	switch {
	case v.LB.UUID == "":
	case v.Tolerated && !v.LB.Template && ovnnb.ParseVIP(v.Key, tidy).Problem == "":
		entry := "vips:" + ovsdbString(v.Key) + "=" + ovsdbString(tidy)
		r = advice(id, text+", or in the row.").curedBy(AtNorthbound, "ovn-nbctl", "set", "Load_Balancer", v.LB.UUID, entry)
	default:
		r = advice(id, text+"; IPv6 with a port needs brackets.").
			shownBy(AtNorthbound, "ovn-nbctl", "list", "Load_Balancer", v.LB.UUID)
	}
	return r.orForService(leaveRowAlone).For(v.LB)
}

// ovsdbString quotes text as ovn-nbctl reads a key or a value.
func ovsdbString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// NarrowACL is for a stateless ACL that keeps a VIP's packets from conntrack. Its UUID may be unknown.
func NarrowACL(aclUUID, switchUUID string) Remedy {
	r := advice("narrow-acl", "Narrow the ACL so that it does not match the VIP, or make it allow-related.")
	if aclUUID == "" {
		return r.shownBy(AtNorthbound, "ovn-nbctl", "acl-list", switchUUID)
	}
	return r.shownBy(AtNorthbound, "ovn-nbctl", "list", "ACL", aclUUID)
}

// AddBrackets is for an IPv6 VIP whose port was read as part of its address.
func AddBrackets(meant netip.AddrPort) Remedy {
	return advice("add-brackets", fmt.Sprintf("If it was meant to have one, write %s.", meant))
}

// LookForCookie is for a flow whose logical flow the evidence lacks.
func LookForCookie(stage string, cookie uint64) Remedy {
	return advice("look-for-cookie", fmt.Sprintf("The evidence lacks the logical flows of %s. "+
		`Look for the cookie %#x in "ovn-sbctl --uuid lflow-list", or make a new capture.`, stage, cookie))
}
