// Package diff has the results of a check, and [Compare], which runs the checks
// on one sample of a node and does no I/O.
//
// Compare takes an [Input], which the root package's Collect returns or a
// caller builds from plain values, and gives a [Report]. For each VIP on each
// local switch and router it evaluates the first packet of a new connection
// against the installed tables, and compares the group that the packet
// reaches with the one that [Expected] computes. Because flows are evaluated
// and not recognised, one mechanism covers every OVN release, flows that
// shadow the right one, and lost conntrack stages. With an Input from Collect,
// it also follows the packet to each backend and back.
//
// A broken VIP is a result, not an error. Missing evidence is neither healthy
// nor broken: it gives the verdict [Unknown].
//
// One sample of a live node can catch a change in flight. A [History] tells
// those from lasting faults. [Explain] shows one VIP layer by layer.
package diff
