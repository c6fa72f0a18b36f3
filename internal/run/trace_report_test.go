package run

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

func TestOneNoteForAFindingOnSeveralDatapaths(t *testing.T) {
	on := func(datapath, message string) report.Finding {
		subject := expect.Subject{Service: "shop/db", Protocol: "tcp", VIP: "10.96.0.1:80", Datapath: datapath}
		return report.Finding{Kind: report.BackendsDiffer, Subject: subject, Message: message}
	}
	const lead = "on node1, check also finds: shop/db tcp 10.96.0.1:80 on "
	notes := alsoFound("node1", []report.Finding{on("a", "one"), on("b", "two"), on("c", "one")})
	assert.Equal(t, []string{lead + "a, c: backends-differ: one", lead + "b: backends-differ: two"}, appendNew(nil, notes...))
}
