package vip

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func (j *judge) compareGroup(pr probe, w *openflow.Walk, g *openflow.Group) judgement {
	r := j.compareBackends(pr.group.Backends, g)
	if r.kind == "" {
		r = j.compareSettings(pr, w, g)
	}
	r.uncertain = r.failed() && j.Coverage.MayLackBuckets(g)
	return r
}

func (j *judge) compareBackends(want []netip.AddrPort, g *openflow.Group) judgement {
	j.backends = ovn.BackendsOf(j.backends[:0], g)
	others := len(g.Buckets) - len(j.backends)
	if others == 0 && len(want) > 0 && slices.Equal(j.backends, want) {
		return judgement{}
	}
	for _, b := range g.Buckets {
		if _, ok := b.DNAT(); !ok && slices.ContainsFunc(b.Actions, mayTranslate) {
			return found(report.Unverified, nil,
				"a bucket of its group has %.120s, which ovnverify does not interpret", b.Actions)
		}
	}
	if len(want) == 0 {
		return found(report.BackendsDiffer, nil, "it has no usable backends, but is still balanced")
	}
	return found(report.BackendsDiffer, nil, "its group %s", difference(want, j.backends, others))
}

// difference describes how have differs from want. Others counts the buckets without a backend.
func difference(want, have []netip.AddrPort, others int) string {
	var parts []string
	if missing := endpoint.Without(want, have); len(missing) > 0 {
		parts = append(parts, "lacks "+plaintext.List(endpoint.Strings(missing), 3))
	}
	if extra := endpoint.Without(have, want); len(extra) > 0 {
		parts = append(parts, "wrongly has "+plaintext.List(endpoint.Strings(extra), 3))
	}
	if others > 0 {
		parts = append(parts, "has "+plaintext.Count(others, "bucket")+" without a backend")
	}
	return strings.Join(parts, " and ")
}

// mayTranslate reports whether a bucket with this action could be right after all.
func mayTranslate(action openflow.Action) bool {
	switch action := action.(type) {
	case openflow.Opaque, openflow.ToGroup, openflow.Clone:
		return true
	case *openflow.CT:
		return action.NAT == openflow.DestinationNAT
	}
	return false
}

// compareSettings checks all of a group but its backends.
func (j *judge) compareSettings(pr probe, w *openflow.Walk, g *openflow.Group) judgement {
	differs := func(format string, args ...any) judgement { return found(report.GroupDiffers, nil, format, args...) }
	if g.Type != "select" {
		return differs("its group has the type %s, not select", g.Type)
	}
	snat, unmarked := pr.group.SNAT, 0
	for _, b := range g.Buckets {
		ct, _ := b.DNAT()
		if b.Weight != expect.BucketWeight {
			return differs("the bucket of %s has the weight %d, not %d",
				endpoint.Format(ct.To), b.Weight, expect.BucketWeight)
		}
		if problem := cmp.Or(bucketProblem(pr.group, ct), marksProblem(pr.group, ct)); problem != "" {
			return differs("%s", problem)
		}
		if ovn.MarksOf(ct) != ovn.MarkNatted|snat {
			unmarked++
		}
	}
	if problem := flagsProblem(pr, w); problem != "" {
		return differs("%s", problem)
	}
	if unmarked > 0 {
		if _, known := j.LogicalFlows(pr.Datapath, pr.ID); !known {
			return needsLogicalFlow("SNAT marks")
		}
		mustMark := pr.group.Marks != ovn.MarkNatted && !pr.group.MarksInDoubt
		if unmarked < len(g.Buckets) || mustMark {
			return differs(wrongMarks, ovn.MarkNatted, ovn.MarkNatted|snat)
		}
	}
	return j.compareMethod(pr.group, g)
}

func bucketProblem(want expect.Group, ct *openflow.CT) string {
	switch {
	case !ct.Commit:
		return "its group does not commit connections"
	case !ct.Zone.SameBits(want.Zone):
		return fmt.Sprintf("its group uses the conntrack zone %s, not %s", ct.ZoneText(), want.Zone)
	case ct.Table == openflow.NoTable:
		return fmt.Sprintf("its group does not continue in table %d", want.Table)
	case ct.Table != want.Table:
		return fmt.Sprintf("its group continues in table %d, not %d", ct.Table, want.Table)
	}
	return ""
}

const wrongMarks = "its group sets the conntrack marks %#x, not %#x"

// marksProblem allows a bucket to leave out the SNAT mark, as releases before 23.03 do.
func marksProblem(want expect.Group, ct *openflow.CT) string {
	if marks := ovn.MarksOf(ct); marks != ovn.MarkNatted && marks != ovn.MarkNatted|want.SNAT {
		return fmt.Sprintf(wrongMarks, marks, ovn.MarkNatted|want.SNAT)
	}
	return ""
}

// flagsProblem compares the SNAT flags that a router's flow set with the row's.
func flagsProblem(pr probe, w *openflow.Walk) string {
	if flags := ovn.SNATFlags(&w.Packet); pr.Router && flags != pr.group.SNAT {
		return fmt.Sprintf("its flow %s, but should %s", snatText[flags].does, snatText[pr.group.SNAT].should)
	}
	return ""
}

func (j *judge) compareMethod(want expect.Group, g *openflow.Group) judgement {
	method, fields := want.Method, want.Fields
	sameFields := len(g.Fields)+len(fields) == 0 || slices.Equal(slices.Sorted(slices.Values(g.Fields)), fields)
	switch {
	case j.Coverage.LacksMethod(g) && fields != nil:
		return found(report.Unverified, nil, "its backends are right, "+
			"but the dump's OpenFlow version leaves out hash fields; dump groups with -O OpenFlow15")
	case j.Coverage.LacksMethod(g):
		return judgement{note: "the group dump's OpenFlow version leaves out selection methods and hash fields, " +
			"so they were not compared"}
	case g.Method != method || !sameFields:
		return found(report.GroupDiffers, nil, "its group selects by %s, not %s",
			ovn.MethodText(g.Method, g.Fields), ovn.MethodText(method, fields))
	}
	return judgement{}
}

var snatText = map[uint32]struct{ does, should string }{
	0:                                    {"neither forces nor skips SNAT", "do neither"},
	ovn.MarkSkipSNAT:                     {"skips SNAT", "skip it"},
	ovn.MarkForceSNAT:                    {"forces SNAT", "force it"},
	ovn.MarkSkipSNAT | ovn.MarkForceSNAT: {does: "both forces and skips SNAT"},
}
