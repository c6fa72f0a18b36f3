//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// slowKubectl takes 200 ms for each call. Every pod leads to the same real node, by a folder of its own,
// so that no two nodes seem to share their databases.
const slowKubectl = `#!/bin/sh
sleep 0.2
here=${0%/*}
if [ "$1" = get ]; then
	case "$*" in *app=ovnkube-node*) exec cat "$here/ovnkube-node";; esac
	cat "$here/$2" 2>/dev/null || echo '{"items": []}'
	exit
fi
echo >>"$here/calls"
export OVN_RUNDIR="$here/$4"
unset OVN_NB_DB OVN_SB_DB
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
`

// BenchmarkCluster checks 500 nodes of 200 Services. The time includes the nodes' own tools, which run here too.
func BenchmarkCluster(b *testing.B) {
	const nodes = 500
	all := services(200)
	r, dir := start(b, 2, all), writeObjects(b, all)
	pods := make([]string, nodes)
	for i := range pods {
		name := fmt.Sprint("worker", i)
		require.NoError(b, os.Symlink(r.Dir, filepath.Join(dir, name)))
		pods[i] = fmt.Sprintf(`{"metadata":{"name":%q},"status":{"phase":"Running"},`+
			`"spec":{"nodeName":%[1]q,"containers":[{"name":"ovnkube-controller"}]}}`, name)
	}
	list := `{"items":[` + strings.Join(pods, ",") + "]}"
	require.NoError(b, os.WriteFile(filepath.Join(dir, "ovnkube-node"), []byte(list), 0o600))
	kubectl := filepath.Join(dir, "kubectl")
	require.NoError(b, os.WriteFile(kubectl, []byte(slowKubectl), 0o700))

	var c cost
	out := c.add(b, 0, r.Command(b.Context(), r.binary, "cluster", "--kubectl", kubectl))
	require.Contains(b, out, fmt.Sprint(nodes, " nodes"))
	c.report(b, "cluster")
	calls, err := os.ReadFile(filepath.Join(dir, "calls"))
	require.NoError(b, err)
	b.ReportMetric(float64(len(calls))/nodes, "calls/node")
}
