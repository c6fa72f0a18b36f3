package report

import (
	"fmt"
	"slices"
)

// Remedies for tracked connections.
var (
	DumpConnections = advice("dump-connections",
		`Run as root on the node, or add the output of "conntrack -L" there with --from.`)
	RaiseDatapathZoneLimit = advice("raise-datapath-zone-limit",
		findWhatFills+"raise ct-zone-limit on that switch or router, in the northbound database.")
)

const findWhatFills = "Find out what opens so many connections. If they are wanted, "

// dpctl leaves out an empty datapath.
func dpctl(command, datapath string, args ...string) []string {
	words := []string{"ovs-appctl", "dpctl/" + command, datapath}
	return append(slices.DeleteFunc(words, func(word string) bool { return word == "" }), args...)
}

// FlushConnections removes a zone's entries with an original tuple and, if one is given, a reply's.
func FlushConnections(datapath string, zone uint16, tuples ...string) Remedy {
	args := append([]string{fmt.Sprint("zone=", zone)}, tuples...)
	return advice("flush-connections",
		"Flush only these entries, so that the client's next packet is balanced afresh. "+
			"Restarting OVN does not clear them.").
		curedBy(OnNode, dpctl("flush-conntrack", datapath, args...)...)
}

// RaiseZoneLimit is for a limit that OVN did not set.
func RaiseZoneLimit(datapath string, zone uint16, limit int) Remedy {
	return advice("raise-zone-limit", findWhatFills+"raise the zone's limit, here and where it was set.").
		curedBy(OnNode, dpctl("ct-set-limits", datapath, fmt.Sprintf("zone=%d,limit=%d", zone, limit))...)
}

// RaisePortZoneLimit is for one that it did. A port's option comes before its switch's.
func RaisePortZoneLimit(port string, limit int) Remedy {
	return advice("raise-port-zone-limit", findWhatFills+"raise the port's limit.").
		curedBy(AtNorthbound, "ovn-nbctl", "set", "Logical_Switch_Port", port, fmt.Sprint("options:ct-zone-limit=", limit))
}

// RaiseKernelLimit has no Command, since no container of OVN's need be allowed to run it.
func RaiseKernelLimit(limit int) Remedy {
	return advice("raise-kernel-limit", fmt.Sprintf(
		"%sraise the limit on the host: sysctl -w net.netfilter.nf_conntrack_max=%d", findWhatFills, limit))
}

// RaiseUserspaceLimit is the same for the userspace datapath.
func RaiseUserspaceLimit(datapath string, limit int) Remedy {
	return advice("raise-userspace-limit", findWhatFills+"raise the limit. That lasts until ovs-vswitchd restarts.").
		curedBy(OnNode, dpctl("ct-set-maxconns", datapath, fmt.Sprint(limit))...)
}
