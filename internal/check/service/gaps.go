package service

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
)

// This file says what the objects were not enough for.

// An omission is a part of the comparison that a gap prevented.
type omission struct {
	what string
	gap
}

const ofServices, ofBackends = "services", "backends"

var omissionTexts = map[string]string{
	ofServices: "not compared with Kubernetes, since the evidence may lack their Services: ",
	ofBackends: "backends were not fully compared, since the evidence may lack EndpointSlices of ",
}

// omit records an omission under a name, if its VIP is asked about.
func (c *comparison) omit(o omission, name string, v vip) {
	if !c.target.Has(&expect.VIP{VIP: v.VIP, LB: v.lb}) {
		return
	}
	if c.omitted[o] == nil {
		c.omitted[o] = map[string]bool{}
	}
	c.omitted[o][name] = true
}

// reportGaps makes one finding for each omission. It leaves the verdict unknown if the objects are damaged.
func (c *comparison) reportGaps() {
	if slices.ContainsFunc(c.Malformed, isUnreadFile) {
		return // that is the likely cause, and has its own finding
	}
	inOrder := func(a, b omission) int { return cmp.Or(cmp.Compare(b.what, a.what), cmp.Compare(a.cause, b.cause)) }
	for _, o := range slices.SortedFunc(maps.Keys(c.omitted), inOrder) {
		message := omissionTexts[o.what] + plaintext.List(slices.Sorted(maps.Keys(c.omitted[o])), 3)
		if o.gap == notAsked {
			c.notef("%s", message)
			continue
		}
		f := report.Finding{Kind: report.ObjectsPartial, Severity: report.Warning, Remedy: report.ListAllObjects}
		f.Key = o.what + ": " + o.cause
		if o.damage || c.node.KubernetesRequired {
			f.Kind = report.Unverified
		}
		if o.gap == malformed {
			f.Remedy = report.Remedy{} // saving it again would not help
		}
		f.Message = message + "; " + o.cause
		c.findings = append(c.findings, f)
	}
}

func isUnreadFile(m kube.Malformed) bool { return m.Kind == listing.WholeFile }

// reportMalformed names the objects that cannot be read. A whole such file may hide any fault.
func reportMalformed(objects *kube.Objects, result *analysis.Result) {
	const mostNamed = 10
	var files []string
	count := 0
	for _, m := range objects.Malformed {
		if isUnreadFile(m) {
			files = append(files, m.Reason)
			continue
		}
		count++
		if count <= mostNamed {
			result.Note(m.String())
		}
	}
	if count > mostNamed {
		result.Note(plaintext.Count(count-mostNamed, "Kubernetes object") + " more cannot be read")
	}
	if files != nil {
		result.Add(report.Finding{
			Kind: report.Unverified, Severity: report.Warning, Key: "unread files", Remedy: report.ListAllObjects,
			Message: "not all Kubernetes objects could be read: " + plaintext.List(files, 3),
		})
	}
}
