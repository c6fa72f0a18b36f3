package delivery

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// An Explanation is what explain shows of delivery for a VIP on a datapath.
type Explanation struct {
	Ways []report.Way
	// MissingOn names the neighbouring switches that do not have the VIP.
	MissingOn []string
}

// Explain follows each backend of the pass's target by itself, and lists the hops.
func Explain(pass *analysis.Pass) map[expect.Subject]Explanation {
	if !wasFollowed(pass) {
		return nil // the check has said why not
	}
	c := newChecker(pass, true)
	targets := c.plan(analysis.Own[[]vip.Verified](pass), &analysis.Result{})
	f := c.newFollower()
	explanations, has := map[expect.Subject]Explanation{}, c.placesOf(targets)
	for i := range targets {
		t := &targets[i]
		explanations[t.subject()] = Explanation{Ways: c.ways(f, t), MissingOn: t.neighborsWithout(has)}
	}
	return explanations
}

// wasFollowed reports whether the check has followed packets in a sample.
func wasFollowed(pass *analysis.Pass) bool {
	_, ran := pass.Results[Check.Name]
	return ran && follow.Obstacle(pass.Node).Status == follow.Delivered
}

// ways has those of a target's first class, and of any other that raise an alarm.
func (c *checker) ways(f *follow.Follower, t *target) (ways []report.Way) {
	for _, fault := range t.ingress() {
		ways = append(ways, c.newWay(t, fault))
	}
	classes := slices.DeleteFunc(slices.Clone(t.classes), func(k *class) bool { return len(k.clients) == 0 })
	for i, backend := range t.backends {
		if i > 0 && backend == t.backends[i-1] {
			continue
		}
		if len(classes) == 0 && t.ingressFault == nil {
			o := follow.Outcome{Status: follow.NotFollowed, Cause: cmp.Or(t.unused, withoutClient)}
			ways = append(ways, c.newWay(t, fault{backend: backend, outcome: &outcome{Outcome: o}}))
		}
		for _, k := range classes {
			o := c.followFrom(f, k, t, backend)
			fault := c.newFault(task{target: t, class: k, backend: i, outcome: &o})
			if k == classes[0] || k.role == named || fault.alarm != none {
				ways = append(ways, c.newWay(t, fault))
			}
		}
	}
	return ways
}

func (c *checker) newWay(t *target, f fault) report.Way {
	var way report.Way
	if f.client != nil {
		way = f.Way(t.connection(f.client, f.backend))
	}
	if f.backend.IsValid() {
		way.Backend = endpoint.Format(f.backend)
	}
	way.Pod, way.Reason = c.podName(t, f), f.describe()
	switch {
	case f.Status == follow.Denied && f.alarm != warning:
		way.Outcome = report.WayDenied
	case f.alarm == failure:
		way.Outcome = report.WayBroken
	case f.alarm == warning:
		way.Outcome = report.WayDoubtful
	case f.Status == follow.Delivered:
		way.Outcome = report.WayDelivered
	default:
		way.Outcome = report.WayNotFollowed
	}
	return way
}

type vipOn struct {
	datapath *topology.Datapath
	vip      ovn.VIPKey
}

// placesOf returns all datapaths, of any node, that have the targets' VIPs.
func (c *checker) placesOf(targets []target) map[vipOn]bool {
	asked, keys := map[ovn.VIPKey]bool{}, map[*ovnnb.LoadBalancer][]ovn.VIPKey{}
	for i := range targets {
		asked[targets[i].ID] = true
	}
	for lb, vips := range c.pass.VIPs {
		for _, v := range vips {
			if asked[v.ID] {
				keys[lb] = append(keys[lb], v.ID)
			}
		}
	}
	has := map[vipOn]bool{}
	for _, d := range c.Datapaths {
		for _, lb := range d.Intent.LoadBalancers {
			for _, key := range keys[lb] {
				has[vipOn{d, key}] = true
			}
		}
	}
	return has
}

// neighborsWithout names the switches with workloads that are one router away
// from a target's switch, and lack its VIP. The northbound database means it
// so, as it does for a NodePort, but their clients are not balanced.
func (t *target) neighborsWithout(has map[vipOn]bool) (names []string) {
	if t.datapath.Router {
		return nil
	}
	for _, link := range t.datapath.Links {
		for _, routerPort := range link.Peer.Datapath.Links {
			other := routerPort.Peer.Datapath
			if !other.Router && other.VIFs > 0 && !has[vipOn{other, t.ID}] {
				names = append(names, other.Name)
			}
		}
	}
	return distinct(names)
}
