package config

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A link is a router's port to a switch.
type link struct {
	to       *expect.Datapath
	networks []netip.Prefix
}

// lintPlainRouter warns if a router without a gateway gets a VIP's packets. It
// gets none from a switch that balances them itself, as OpenStack has each do.
func (l *linter) lintPlainRouter(router *expect.Datapath, v *expect.VIP) (warned bool) {
	inFamily := func(network netip.Prefix) bool { return network.Addr().Is4() == v.Addr.Addr().Is4() }
	message, served := "the router has no gateway chassis or gateway port, so replies are not translated back", false
	for _, link := range l.linksOf(router) {
		if link.to.Serves(v.ID) && !link.to.Intent.InheritsAll {
			served = true
		} else if slices.ContainsFunc(link.networks, inFamily) {
			message += fmt.Sprintf(" for clients on %s, which does not balance the VIP itself", link.to.Name)
			served = false
			break
		}
	}
	if !served {
		l.warn(report.SuspectConfig, v.Subject(router), message, report.AttachToSwitches.For(v.LB))
	}
	return !served
}

func (l *linter) linksOf(router *expect.Datapath) []link {
	if l.links != nil {
		return l.links[router.Key]
	}
	switches, switchOf := map[uint64]*expect.Datapath{}, map[string]*expect.Datapath{}
	for _, dp := range l.Datapaths {
		if !dp.Router {
			switches[dp.Key] = dp
		}
	}
	for _, port := range l.Placement.Ports {
		if port.Options["peer"] != "" {
			switchOf[port.Name] = switches[port.Datapath]
		}
	}
	l.links = map[uint64][]link{}
	for _, port := range l.Placement.Ports {
		if to := switchOf[port.Options["peer"]]; to != nil {
			l.links[port.Datapath] = append(l.links[port.Datapath], link{to, networksOf(port.Addresses)})
		}
	}
	return l.links[router.Key]
}

func networksOf(addresses []string) []netip.Prefix {
	return slices.DeleteFunc(portaddr.IPs(addresses), func(ip netip.Prefix) bool { return ip.Addr().IsLinkLocalUnicast() })
}
