package delivery

import (
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A checker is what all connections of one check share.
type checker struct {
	*follow.Node
	pass *analysis.Pass
	// nodes are this one, and those that a named client's packets go on to.
	nodes []*follow.Node
	// explains gives each outcome its hops.
	explains bool
	platform string

	// pods has the classes on each switch, and outside those beyond each router.
	pods    map[*topology.Datapath][]*class
	outside map[*topology.Datapath][]*class
	// byHost has the class that stands for hosts outside once the node's host has passed their packets on.
	byHost map[*class]*class
	// classes are those of all pods, in a fixed order. named are those of the client that the user named.
	classes, named []*class
	// idle are those that no VIP is followed from, since their switch has better clients.
	idle []*class
	// virtual has the hosts that each port of this node also is, by its virtual ports.
	virtual map[*topology.Port][]*follow.Host
	// singledPorts are a few that some flows are for alone.
	singledPorts []uint16
}

func newChecker(pass *analysis.Pass, explains bool) *checker {
	c := &checker{
		Node: follow.NewNode(pass.Node), pass: pass, explains: explains, platform: pass.Platform(),
		pods: map[*topology.Datapath][]*class{}, outside: map[*topology.Datapath][]*class{},
		byHost: map[*class]*class{}, virtual: map[*topology.Port][]*follow.Host{},
	}
	c.nodes = []*follow.Node{c.Node}
	for _, peer := range pass.Peers {
		if follow.Obstacle(peer.Node).Status == follow.Delivered {
			c.nodes = append(c.nodes, follow.NewNode(peer.Node))
		}
	}
	return c
}

func (c *checker) newFollower() *follow.Follower {
	return follow.New(follow.Options{AssumesFarHalf: true, SeesPastACLs: true, Explains: c.explains}, c.nodes...)
}

// plan finds the clients, reports those that are cut off, and gives each VIP its classes.
func (c *checker) plan(verified []vip.Verified, result *analysis.Result) []target {
	c.findPods()
	c.findNamed(result)
	targets := c.targets(verified)
	f := c.newFollower()
	c.tryPorts(f, targets, result)
	c.singleOut(targets, c.nodes)
	targets = append(targets, c.unboundGatewayVIPs(f)...)
	return append(targets, c.remoteGatewayVIPs(f)...)
}

// isNarrow reports whether the user asked about one client and one Service or VIP.
func (c *checker) isNarrow() bool {
	return len(c.named) > 0 && c.pass.Target.Narrows() && c.pass.Target.Addresses == nil
}

// askForMore asks for the policies behind denials, and for the nodes that the named client's packets go on to.
func (c *checker) askForMore(tasks []task, result *analysis.Result) {
	for _, t := range tasks {
		if t.class.role == named && t.outcome.WantsNode != "" {
			result.WantNode(t.outcome.WantsNode)
		}
		result.WantsPolicy.Add(t.outcome.WantsPolicy)
		// explain names the policy of any denial.
		if t.outcome.Status == follow.Denied && c.pass.Target.Narrows() && c.pass.Target.Addresses == nil {
			result.WantsPolicy.Rows = true
		}
	}
}
