package layout

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// addAges answers "since when?" in each entry whose flows have statistics.
func addAges(entries []Entry, uses []report.FlowUse) {
	byFlow := map[string]report.FlowUse{}
	for _, use := range uses {
		byFlow[use.Flow] = use
	}
	for i := range entries {
		e := &entries[i]
		var own []report.FlowUse
		for _, flow := range distinct(e.Findings, staleFlow) {
			if use, ok := byFlow[flow]; ok {
				own = append(own, use)
			}
		}
		if at := slices.IndexFunc(e.Fields, func(f Field) bool { return f.Name == "layer" }); at >= 0 && own != nil {
			e.Fields = slices.Insert(e.Fields, at, NewField("age", describeUse(own)))
		}
	}
}

// staleFlow leaves out a flow that is right in itself, and only took a packet because another is missing.
func staleFlow(f report.Finding) []string {
	if !f.Kind.Row().BlamesFlow {
		return nil
	}
	return []string{f.Flow}
}

func describeUse(uses []report.FlowUse) string {
	var oldest uint32
	packets, atLeast := 0, ""
	for _, use := range uses {
		oldest, packets = max(oldest, use.AgeSeconds), packets+int(use.Packets)
		if use.Packets == math.MaxUint32 {
			atLeast = "over "
		}
	}
	taken := atLeast + plaintext.Count(packets, "packet")
	if len(uses) == 1 {
		return fmt.Sprintf("the flow is %s old, and has matched %s", roughly(oldest), taken)
	}
	return fmt.Sprintf("the %d flows are up to %s old, and have matched %s", len(uses), roughly(oldest), taken)
}

// roughly gives the two largest units, as in "3d 4h".
func roughly(seconds uint32) string {
	const day = 24 * time.Hour
	switch d := time.Duration(seconds) * time.Second; {
	case d >= day:
		return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%ds", seconds)
}
