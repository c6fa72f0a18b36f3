package kubectl

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePodAndContainerThatWorkAreChosen(t *testing.T) {
	pod := func(node, name, deleted, ovnkube, controller string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q,"deletionTimestamp":%q},
			"spec":{"nodeName":%q,"containers":[{"name":"ovn-controller"},{"name":"ovnkube-controller"}]},
			"status":{"phase":"Running","containerStatuses":[
				{"name":"ovnkube-controller","state":{%q:{}}},{"name":"ovn-controller","state":{%q:{}}}]}}`, name, deleted, node, ovnkube, controller)
	}
	var items []item
	require.NoError(t, json.Unmarshal([]byte("["+strings.Join([]string{
		pod("a", "old", "2026-01-01T00:00:00Z", "running", "running"), pod("a", "new", "", "running", "running"),
		pod("b", "crashing", "", "waiting", "running"), pod("c", "down", "", "waiting", "terminated"),
	}, ",")+"]"), &items))

	var chosen []string
	for _, p := range (Options{}).pods(nil, place{namespace: "ns"}, items) {
		chosen = append(chosen, strings.Join(p.Exec, " ")+p.Problem)
	}
	assert.Equal(t, []string{
		"exec -n ns new -c ovnkube-controller --",
		"exec -n ns crashing -c ovn-controller --",
		"exec -n ns down -c ovnkube-controller --the container ovnkube-controller of its pod down is not running",
	}, chosen)
}
