// Package networks holds check, audit and trace against networks that nobody designed.
//
// Each is generated from a seed and built on the real daemons. Its hosts connect to every
// VIP until each has been given every backend, and the nodes are saved. Half of the networks
// then get one fault, and are tried and saved again. ovnverify is judged on the saved nodes:
//
//   - An error, or the warning "denied", is false if every connection that it is about works.
//     So is an audit's error on a bridge that nobody touched.
//   - A failure is missed if no error or warning is about its VIP or its client. One that
//     goes away with the rules that deny packets is policy, and needs no finding.
//   - A trace must give each backend's way the outcome that its connections had.
//
// A disagreement that fails the test is shrunk, and printed as the commands that rebuild it.
//
// $OVNVERIFY_SEED is the first seed, or a list, and $OVNVERIFY_NETWORKS how many to run.
// $OVNVERIFY_JUDGE may name only some of the three commands. With $OVNVERIFY_CORPUS,
// TestSaveNetworks keeps the networks in that folder, and TestSavedNetworks judges them
// again without daemons.
package networks
