package tables

import "strconv"

// Cookie returns the OpenFlow cookie of the flows that ovn-controller makes from a row.
func Cookie(uuid string) uint32 {
	n, _ := strconv.ParseUint(uuid[:min(8, len(uuid))], 16, 32) // a damaged UUID marks no flow
	return uint32(n)
}
