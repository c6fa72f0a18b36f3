// Package text reads one flow or one group as ovs-ofctl prints it, in any
// OpenFlow version's spelling. Package paste finds them in a whole text.
package text
