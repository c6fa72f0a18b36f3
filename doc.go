// Package ovnverify answers one question about an OVN node: does Open vSwitch
// really do, for every load balancer VIP, what was asked for? It follows that from
// Kubernetes, through the VIP's group, to each backend and back.
//
// [Check] finds the node's databases and bridge, reads them, compares them,
// and samples again until a mismatch has cleared or lasted. It only reads.
//
//	report, err := ovnverify.Check(ctx, ovnverify.Config{})
//	if err != nil {
//		return err // the check could not run
//	}
//	if report.Verdict != diff.OK {
//		fmt.Print(report) // broken, or unknown
//	}
//
// One [Config] serves every call. It can name sockets, saved evidence
// ([Config.From]) or a way to run commands on the node ([Config.Exec]).
// [Trace] follows one client's connection across nodes.
// [Explain] shows one VIP layer by layer, [Audit] holds all of the bridge against
// the southbound database, [Capture] saves the evidence, [Watch] keeps checking,
// and [CheckCluster] checks every node. [Collect] stops before the comparison,
// which package diff does without I/O.
//
// # In tests
//
// [ExpectConsistent], [ExpectReaches], [ExpectDenied], [ExpectBackends], [ExpectRejects] and [ExpectGone]
// return an error whose text is the diagnosis, so they fit plain testing,
// testify and Gomega alike. [WaitFor] repeats one until its context ends, and
// [CaptureOnFailure] keeps the evidence of a failed test. Package ovntest
// starts a real node to try them on.
//
// # Errors
//
// A broken VIP is a result. An error means that the check could not run. One
// about a source matches one of the Err values, or the context's error, with
// [errors.Is]; one about the Config or a failed write is plain.
// Cancelling the context ends any call at once and leaves nothing running.
// A call that is cut short after it has found something returns that beside
// the error; see [Check] and [CheckCluster].
package ovnverify
