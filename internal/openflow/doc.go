// Package openflow models a bridge's flows and groups, prints them as
// ovs-ofctl does, and evaluates what they do to a partly known packet (a
// [Walk]) or to one connection and its reply (a [Trip]).
//
// It knows nothing of OVN, whose conventions are in package ovnflow. Packages
// wire and text fill it, and package ovsflow is its public face.
package openflow
