// Package ovsflow reads reality: the flows and groups installed in an Open
// vSwitch bridge, and what they do to a packet.
//
// [Read] speaks OpenFlow 1.5 to the bridge's management socket, and needs no
// ovs-ofctl. It only reads, asks for flows one table at a time so as not to
// stall ovs-vswitchd, and asks for groups by id: a request for all of them,
// which "ovs-ofctl dump-groups" sends, can abort the daemon. [Parse] gives the
// same [Dump] from saved ovs-ofctl output.
//
// [Dump.Trace] takes any client's packet through some tables. [Dump.Follow]
// takes one client's through the whole bridge, and its reply back.
//
// Flows and groups print in ovs-ofctl's notation. Fields and actions that the
// package does not interpret are kept; a packet that meets one has an
// [Unknown] fate.
package ovsflow
