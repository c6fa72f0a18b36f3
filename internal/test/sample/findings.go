package sample

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Run runs some checks in order, and returns the last one's result.
func Run(e *evidence.Evidence, target expect.Target, checks ...analysis.Check) (result analysis.Result) {
	pass := &analysis.Pass{Node: expect.New(e), Target: target, Results: map[string]analysis.Result{}}
	for _, c := range checks {
		result = c.Run(pass)
		for i := range result.Findings {
			f := &result.Findings[i]
			f.Severity = cmp.Or(f.Severity, f.Kind.Row().Severities[0])
		}
		pass.Results[c.Name] = result
	}
	return result
}

// Found gives "kind datapath layer remedy" for each finding, sorted, with "?" after a warning's kind.
func Found(result analysis.Result) string {
	var lines []string
	for _, f := range result.Findings {
		kind := string(f.Kind)
		if f.Severity == report.Warning {
			kind += "?"
		}
		words := strings.Fields(fmt.Sprintln(kind, f.Datapath, f.Layer, f.Remedy.ID))
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}
