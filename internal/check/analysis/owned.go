package analysis

import (
	"strings"

	"github.com/ovnverify/ovnverify/ovnnb"
)

// Remedies for a row that ovn-kubernetes owns. Each has it make the change
// that heals the row, or only says where to look.
const (
	ServiceDuplicate  = "Give all but one of these Services another external IP or port."
	ServiceNoAffinity = "Set the Service's sessionAffinity to None."
	ServiceNoTemplate = "Run ovn-kubernetes without --enable-svc-template-support, which makes templates of NodePorts."
	ServiceSeeLog     = "Do not edit the row: ovn-kubernetes owns it, and would write it again. Look at the Service, and for its name in ovnkube-controller's log."
)

// ByOwner chooses between a remedy that edits a row and one in the Service's
// terms. ovn-kubernetes undoes edits to its rows.
func ByOwner(lb *ovnnb.LoadBalancer, forRow, forService string) string {
	if lb.Service != "" && strings.HasPrefix(lb.Name, "Service_") {
		return forService
	}
	return forRow
}
