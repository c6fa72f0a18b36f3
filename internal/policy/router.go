package policy

import (
	"fmt"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// NameRouterPolicy names the one that a dropping flow was made from. It rules out no fault.
// The Reason is empty if the evidence does not tell.
func (j *Judge) NameRouterPolicy(drop *openflow.Flow) Answer {
	answer, rows := Answer{Outcome: Denied, Flow: drop}, j.rows()
	if rows == nil {
		answer.Wants.Rows = !j.evidence.Collected.Has(evidence.Policy)
		return answer
	}
	hint := rows.flows[uint32(drop.Cookie)].Get("external_ids", "stage-hint")
	for _, row := range j.evidence.PolicyRows.Northbound.Rows("Logical_Router_Policy") {
		if tables.Hint(row.UUID) == hint {
			answer.Policies = []report.Policy{{Kind: "RouterPolicy", Name: row.UUID}}
			answer.Reason = fmt.Sprintf("the policy %s (priority %d: %s)",
				row.UUID, row.Int("priority"), plaintext.Brief(row.String("match")))
		}
	}
	return answer
}
