package report

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
)

// Controller is what is known of the node's ovn-controller.
type Controller struct {
	// Instead, if set, is what to do in place of a restart, which would not help.
	// Because says why, where that is certain, and Proof is the log's line that shows it.
	Instead        Remedy
	Because, Proof string
	// InsteadOfRecompute is set if ovn-northd is not at work.
	InsteadOfRecompute Remedy
	// Log has its log's lines that tell of failures.
	Log []string
	// BridgeUnseen is set if the evidence has no flows.
	BridgeUnseen bool
}

// replaceCure takes back the usual cure for a daemon that is out of step, where it would not help.
func (c *Controller) replaceCure(f *Finding) {
	if c.InsteadOfRecompute.ID != "" && f.Remedy.Is(RecomputeNorthd) {
		f.Remedy = c.InsteadOfRecompute
	}
	if c.Instead.ID == "" || !f.Remedy.Is(RestartController) {
		return
	}
	f.Remedy = c.Instead
	if c.Because != "" && !c.Instead.Is(ResumeController) { // a finding of its own says that
		f.Message += ": " + c.Because
	}
}

// quote returns the latest lines that tell of a failed bundle, or that name a
// broken VIP or its backends. A failed bundle loses unrelated changes too, so
// it counts whichever group it names. Where the bridge was not seen, it is the
// only sign of such a fault.
func (c *Controller) quote(findings []Finding) (quoted []string) {
	const most, mostOfEach = 8, 2 // a flood of one error must not hide its cause
	sought := []string{"OFPGMFC_", "OFPBFC_", "OFPBAC_", "OFPFMFC_"}
	if c.Proof != "" {
		sought = slices.Insert(sought, 0, c.Proof)
	}
	relevant := c.BridgeUnseen
	for _, f := range findings {
		if !f.IsError() || f.Layer != OpenFlow || len(sought) > 1000 {
			continue
		}
		relevant, sought = true, append(sought, f.Want...)
		if vip := endpoint.Parse(f.VIP).Addr(); vip.IsValid() {
			sought = append(sought, vip.String()+" ", vip.String()+";", vip.String()+",")
		}
	}
	if !relevant {
		return nil
	}
	chosen := map[int]bool{}
	for _, text := range sought {
		found := 0
		for i, line := range slices.Backward(c.Log) {
			if found < mostOfEach && len(chosen) < most && strings.Contains(line, text) {
				found++
				chosen[i] = true
			}
		}
	}
	for i, line := range c.Log {
		if chosen[i] {
			quoted = append(quoted, line)
		}
	}
	return quoted
}
