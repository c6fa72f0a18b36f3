package service

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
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
	unreadFile := c.noteMalformed()
	inOrder := func(a, b omission) int { return cmp.Or(cmp.Compare(b.what, a.what), cmp.Compare(a.cause, b.cause)) }
	for _, o := range slices.SortedFunc(maps.Keys(c.omitted), inOrder) {
		message := omissionTexts[o.what] + plaintext.List(slices.Sorted(maps.Keys(c.omitted[o])), 3)
		if o.gap == malformed || o.gap == notAsked {
			c.notef("%s", message)
			continue
		}
		f := report.Finding{Kind: report.ObjectsPartial, Severity: report.Warning, Remedy: report.ListAllObjects}
		f.Key = o.what + ": " + o.cause
		why := o.gap
		if !why.damage {
			why = cmp.Or(unreadFile, why)
		}
		if why.damage || c.node.KubernetesRequired {
			f.Kind = report.Unverified
		}
		f.Message = message + "; " + why.cause
		c.findings = append(c.findings, f)
	}
}

// noteMalformed names the objects that cannot be read, and returns the gap that a whole such file leaves.
func (c *comparison) noteMalformed() (unreadFile gap) {
	const mostNamed = 10
	count := 0
	for _, m := range c.Malformed {
		if m.Kind == listing.WholeFile { // its reader has made a note
			unreadFile = gap{m.Reason, true}
			continue
		}
		count++
		if count <= mostNamed {
			c.notef("%s", m)
		}
	}
	if count > mostNamed {
		c.notef("%s more cannot be read", plaintext.Count(count-mostNamed, "Kubernetes object"))
	}
	return unreadFile
}
