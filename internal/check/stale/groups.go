package stale

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func (sr *search) findOrphanGroups() {
	if sr.Bridge == nil || sr.Target.Narrows() || sr.Coverage.Damaged() {
		return
	}
	used := sr.Bridge.UsedGroups()
	var explained map[string]bool
	for id, g := range sr.Bridge.Groups {
		if used[id] {
			continue
		}
		backends := endpoint.Strings(ovn.BackendsOf(nil, g))
		if explained == nil {
			explained = sr.unusedByDesign()
		}
		if len(backends) == 0 || explained[strings.Join(backends, ",")] {
			continue // ECMP's groups have no backends
		}
		sr.result.Add(report.Finding{
			Kind: report.OrphanGroup, Layer: report.OpenFlow, Have: backends,
			Message: fmt.Sprintf("no flow uses group %d, which has %s", id, plaintext.List(backends, 3)),
			Remedy:  report.IgnoreOrphanGroup,
		})
	}
}

// unusedByDesign returns the backend lists whose groups may have no flow: the
// loser's among overlapping VIPs or affinity flows, and a broken VIP's, which
// its own finding covers.
func (sr *search) unusedByDesign() map[string]bool {
	lists := map[string]bool{}
	add := func(backends ...netip.AddrPort) { lists[strings.Join(endpoint.Strings(backends), ",")] = true }
	for _, f := range sr.Results[vip.Check.Name].Findings {
		if f.Kind != report.NoBackends {
			lists[strings.Join(f.Want, ",")] = true
		}
	}
	for _, dp := range sr.Datapaths {
		wiped := dp.Pipeline != nil && !dp.Installed.Any()
		for _, vips := range dp.Served {
			for _, v := range vips {
				if len(vips) > 1 || wiped {
					add(v.Usable...)
				}
				for _, backend := range v.Backends {
					if v.LB.Affinity {
						add(backend)
					}
				}
			}
		}
	}
	return lists
}
