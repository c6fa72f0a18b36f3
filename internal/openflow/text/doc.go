// Package text reads flows and groups from the text that ovs-ofctl prints,
// in any OpenFlow version's spelling and as people save it.
package text
