// Package networks holds check and audit against networks that nobody designed.
//
// Each is generated from a seed and built on the real daemons. Its hosts then
// connect to every VIP. An error or the warning "denied" about a VIP and datapath
// on which every connection works fails the test, and so does an audit's error on
// a bridge that nobody touched. The network is shrunk, and printed as the commands
// that rebuild it. Failures that no finding tells of are counted by cause, and logged.
//
// One kind of error is true though connections work: that packets pass a datapath
// unbalanced, where a later one balances them. It is judged with the VIP on no other.
//
// $OVNVERIFY_SEED is the first seed, and $OVNVERIFY_NETWORKS how many to run.
package networks
