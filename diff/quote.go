package diff

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
)

// QuoteLog fills the report's Log from ovn-controller's, for a caller that
// fetches it only once a node is known to be broken.
func (r *Report) QuoteLog(lines []string) {
	r.log = lines
	r.conclude()
}

// quoteLog returns the latest lines that tell of a failed bundle, or that name
// a broken VIP or its backends. A failed bundle loses unrelated changes too,
// so it counts whichever group it names. Where the bridge was not seen, it is
// the only sign of such a fault.
func quoteLog(log []string, findings []Finding, unseen bool) (quoted []string) {
	const most, mostOfEach = 8, 2 // a flood of one error must not hide its cause
	names := []string{"OFPGMFC_", "OFPBFC_", "OFPBAC_", "OFPFMFC_"}
	relevant := unseen
	for _, f := range findings {
		if f.Severity == Error && f.Layer == OpenFlow && len(names) < 1000 {
			relevant, names = true, append(names, f.Want...)
			if vip := endpoint.Parse(f.VIP); vip.IsValid() {
				names = append(names, vip.Addr().String()+" ", vip.Addr().String()+";", vip.Addr().String()+",")
			}
		}
	}
	if !relevant {
		return nil
	}
	chosen, count := make([]bool, len(log)), 0
	for _, name := range names {
		found := 0
		for i, line := range slices.Backward(log) {
			if found < mostOfEach && count < most && strings.Contains(line, name) {
				found++
				if !chosen[i] {
					chosen[i], count = true, count+1
				}
			}
		}
	}
	for i, line := range log {
		if chosen[i] {
			quoted = append(quoted, line)
		}
	}
	return quoted
}
