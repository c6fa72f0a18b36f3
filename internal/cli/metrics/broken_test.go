package metrics

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func TestVIPOnTwoDatapathsCountsOnce(t *testing.T) {
	e, _ := observed(t)
	_, body := e.get(t, "/metrics")
	assert.Contains(t, body, "\n"+`ovnverify_broken_vips{kind="punted",node="node1",service="demo/postgres"} 1`+"\n")
}

func TestCountOfBrokenVIPsOutlastsTheCap(t *testing.T) {
	open := []diff.Finding{
		{Kind: diff.DatapathMissing, Severity: diff.Error},
		{Kind: diff.Unverified, Severity: diff.Warning, Subject: diff.Subject{VIP: "10.0.0.2:80"}},
		{Kind: diff.Punted, Severity: diff.Error, Subject: diff.Subject{VIP: "10.0.0.3:80"}},
	}
	for i := range 500 {
		for _, protocol := range []string{"tcp", "udp"} {
			subject := diff.Subject{Service: fmt.Sprint("demo/svc", i), Protocol: protocol, VIP: fmt.Sprint("10.0.0.1:", i)}
			open = append(open, diff.Finding{Kind: diff.Punted, Severity: diff.Error, Subject: subject})
		}
	}
	counts := countBroken(open)
	assert.Len(t, counts, mostVIPSeries+1)
	assert.Equal(t, 1, counts[outage{"10.0.0.3:80", diff.Punted}])
	assert.Equal(t, 2, counts[outage{"demo/svc0", diff.Punted}])
	assert.Equal(t, 2*(500-49), counts[outage{otherServices, diff.Punted}])
}

func TestAnAlertNamesTheHostAndNotItsChassis(t *testing.T) {
	e, report := observed(t)
	report.Chassis, report.Host = "3f1c7a52-8d0e-4b6a-9c21-5e7d1a0b4c01", "worker1"
	e.Observe(ovnverify.Update{Report: report, Open: report.Findings})
	_, body := e.get(t, "/metrics")
	assert.Contains(t, body, `ovnverify_broken_vips{kind="punted",node="worker1",`)
}
