package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/expect"
)

func TestSince(t *testing.T) {
	at := func(kind Kind, severity Severity, vip, datapath string) Finding {
		f := Finding{Kind: kind, Severity: severity, Subject: expect.Subject{VIP: vip, Datapath: datapath}}
		if vip != "" {
			f.Service, f.Protocol = "demo/web", "tcp"
		}
		return f
	}
	const vip = "10.0.0.1:80"
	punted := at(Punted, Error, vip, "node1")
	upgraded, udp, ofCluster := punted, punted, punted
	upgraded.DatapathKey, upgraded.LoadBalancer, upgraded.LoadBalancerUUID, upgraded.Want, upgraded.Message = 7, "renamed", "new", []string{"10.1.1.1:80"}, "reworded"
	udp.Protocol = "udp"
	ofCluster.Protocol, ofCluster.Datapath = "", ""
	missing := at(DatapathMissing, Error, "", "join")
	otherwise := missing
	otherwise.Message = "for another reason"

	type list = []Finding
	for name, c := range map[string]struct {
		earlier, now list
		change       func(*Report)
		want         string
	}{
		"the same":                {list{punted}, list{punted}, nil, "ok, 1 known, 0 cleared"},
		"across an upgrade":       {list{punted}, list{upgraded}, nil, "ok, 1 known, 0 cleared"},
		"healed":                  {list{punted}, nil, nil, "ok, 0 known, 1 cleared"},
		"new":                     {nil, list{punted}, nil, "broken, 0 known, 0 cleared"},
		"only a warning before":   {list{at(Dropped, Warning, vip, "node1")}, list{at(Dropped, Error, vip, "node1")}, nil, "broken, 0 known, 0 cleared"},
		"spread":                  {list{punted}, list{punted, at(Punted, Error, vip, "GR_node1")}, nil, "broken, 1 known, 0 cleared"},
		"another protocol":        {list{punted}, list{udp}, nil, "broken, 0 known, 1 cleared"},
		"behind another error":    {list{punted}, list{at(Dropped, Error, vip, "node1")}, nil, "broken, 0 known, 0 cleared"},
		"from a cluster's report": {list{ofCluster}, list{punted, at(Punted, Error, vip, "GR_node1")}, nil, "ok, 2 known, 0 cleared"},
		"its VIP unverified":      {list{punted}, list{at(Unverified, Warning, vip, "node1")}, nil, "unknown, 0 known, 0 cleared"},
		"the node unverified":     {list{punted}, list{at(Unverified, Warning, "", "")}, nil, "unknown, 0 known, 0 cleared"},
		"known beside a doubt":    {list{punted}, list{punted, at(Unverified, Warning, "10.0.0.2:80", "node1")}, nil, "unknown, 1 known, 0 cleared"},
		"without a VIP":           {list{missing}, list{missing}, nil, "ok, 1 known, 0 cleared"},
		"without a VIP, changed":  {list{missing}, list{otherwise}, nil, "broken, 0 known, 0 cleared"},
		"not asked about":         {list{punted}, nil, func(r *Report) { r.Judged.Service = "demo/db" }, "ok, 0 known, 0 cleared"},
		"its check did not run":   {list{punted}, nil, func(r *Report) { r.Judged.Checks = nil }, "ok, 0 known, 0 cleared"},
		"its datapath left out":   {list{punted, ofCluster}, nil, func(r *Report) { r.Judged.Gaps = []Gap{{Check: "vip", Datapath: "node1"}} }, "ok, 0 known, 0 cleared"},
		"another left out":        {list{punted}, nil, func(r *Report) { r.Judged.Gaps = []Gap{{Check: "vip", Datapath: "join"}} }, "ok, 0 known, 1 cleared"},
	} {
		r := &Report{Findings: c.now, Judged: Judged{Checks: []string{"vip"}}}
		if c.change != nil {
			c.change(r)
		}
		since := r.Since(c.earlier)
		assert.Equal(t, c.want, fmt.Sprintf("%s, %d known, %d cleared", since.Verdict, len(since.Known), len(since.Cleared)), name)
		assert.Equal(t, c.now, r.Findings, "%s: the original is left alone", name)
	}
}
