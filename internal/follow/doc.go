// Package follow evaluates one client's connection against the flows of the
// nodes that it crosses, and says what becomes of it. It sends nothing.
//
// Both ends behave as real hosts do. Each asks for its next hop by ARP or neighbour
// discovery (neighbor.go), and they exchange the request, the reply and the handshake's
// third packet (conversation.go, backend.go). Each packet starts in table 0 at its host's port, and is
// carried from bridge to bridge (links.go) until it leaves them or ends. That includes
// the gateway bridges between localnet ports and the outside (gateway.go, passage.go).
//
// A packet's visit to one bridge is recorded as a leg. The last leg's methods name
// the cause: request.go and reply.go for a packet that left the bridge, causes.go for
// one that did not, and acl.go where policy stopped it. foreign.go revises the cause if the
// packet met a flow that is not OVN's, and blame.go finds its layer among the logical flows.
package follow
