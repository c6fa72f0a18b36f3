// Package openflow models a bridge's flows and groups, prints them as
// ovs-ofctl does, and evaluates what they do to a partly known packet.
//
// It knows nothing of OVN. Packages wire and text fill it, and package
// ovsflow is its public face.
package openflow
