// Package ovntest starts a real OVN node for a test, in about half a second
// and without root: ovsdb-server, ovn-northd, ovn-controller and ovs-vswitchd
// on a dummy datapath, in a temporary folder, talking over Unix sockets.
// Everything is stopped and removed when the test ends, however it ends.
//
//	node := ovntest.Start(t, ovntest.Config{})
//	node.AddServices(ovntest.Service{
//		Name: "demo/web",
//		VIPs: map[string]string{"172.30.0.1:80": "10.244.1.4:8080"},
//	})
//	node.Sync()
//	fate := node.Send(ovntest.Packet{To: "172.30.0.1:80"}) // a real packet
//
// [Node.RoundTrip] follows a connection further, to a backend on either node or
// outside, and back. [Node.AddPod] and [Node.Unplug] make and break backends.
//
// To stage the fault of a Service whose "reject" flow outlives its emptiness,
// call [Node.StageStaleReject]. For others, change flows behind
// ovn-controller's back with [Node.OFCtl], or [Node.Pause] a daemon.
//
// # Topology
//
// The network is ovn-kubernetes'. The node has a switch named after it, with
// pods pod0, pod1, ... at 10.244.1.3 and fd00:1::3 upwards, and a gateway
// router GR_<node> that forces SNAT. A second node, "remote", has the same
// under 10.244.2.0/24 and fd00:2::/64, and runs only after [Node.StartRemote].
// The router ovn_cluster_router joins them, and sends what is not for a pod to
// the first node's gateway router. The load balancer group clusterLBGroup is on
// both switches and both gateway routers. [Node.AddOutside] puts a physical
// network beyond the first gateway router.
//
// For a network of your own, start with Config.Empty and build it with
// [Node.NBCtl]. [Node.SetMachines] puts hosts on it, and [Node.Connect] has them talk.
//
// # Finding OVN
//
// The programs come from $OVNVERIFY_OVN_PREFIX, a folder with bin and share,
// or else from the system. Where there are none the test is skipped, unless
// $OVNVERIFY_REQUIRE_OVN is set, which makes it fail.
package ovntest
