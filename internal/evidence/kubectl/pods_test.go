package kubectl

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
	for _, p := range (Options{}).pods(place{namespace: "ns"}, items) {
		chosen = append(chosen, strings.Join(p.command("exec", p.Container), " ")+" --"+p.Problem)
	}
	assert.Equal(t, []string{
		"exec -n ns new -c ovnkube-controller --",
		"exec -n ns crashing -c ovn-controller --",
		"exec -n ns down -c ovnkube-controller --the container ovnkube-controller of its pod down is not running",
	}, chosen)
	assert.Equal(t, []string{"ovnkube-controller"}, (Options{}).pods(place{}, items)[1].Down)
}

// withKubectl returns options whose kubectl is a shell script.
func withKubectl(t *testing.T, script string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubectl")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return Options{Client: Client{Kubectl: path, Timeout: time.Minute}}
}

func TestForbiddenNamespacesArePassedOver(t *testing.T) {
	o := withKubectl(t, `case "$*" in "--context prod get pods -n ovn-kubernetes "*) echo '{"items":[{"metadata":{"name":"pod"}}]}';; *" exec "*) echo "$*";; *) exit 1;; esac`)
	o.Context = "prod"
	pods, err := Pods(t.Context(), o)
	require.NoError(t, err)
	require.Len(t, pods, 1)
	var ran strings.Builder
	require.NoError(t, pods[0].Run(t.Context(), []string{"true"}, &ran))
	assert.Equal(t, "--context prod exec -n ovn-kubernetes pod -- true\n", ran.String())
	assert.Equal(t, "its pod pod is not running", pods[0].Problem)
}

func TestListingThatFailsSaysWhy(t *testing.T) {
	for script, says := range map[string]string{
		`echo '{"items":[]}'`:        "no pods match app=ovnkube-node in openshift-ovn-kubernetes",
		`echo Forbidden >&2; exit 1`: "Forbidden",
		`echo NAME READY`:            "not a list of pods",
	} {
		_, err := Pods(t.Context(), withKubectl(t, script))
		require.ErrorContains(t, err, says)
	}
	stuck := withKubectl(t, `echo '{'; exec sleep 600`)
	stuck.Timeout = time.Second
	_, err := Pods(t.Context(), stuck)
	require.ErrorContains(t, err, "2 B came")

	t.Setenv("PATH", t.TempDir())
	_, err = Pods(t.Context(), Options{})
	assert.ErrorContains(t, err, "neither kubectl nor oc")
}

func TestPodsOfDPUsAndSmartNICsAreFound(t *testing.T) {
	o := withKubectl(t, `case "$*" in *"-n ovn-kubernetes"*) ;; *) exit 1;; esac
		[ "$6" = "$ABSENT" ] && echo '{}' || printf '{"items":[{"spec":{"nodeName":"%s"}}]}' "${6#app=ovnkube-}"`)
	nodes := func() (names []string) {
		pods, err := Pods(t.Context(), o)
		require.NoError(t, err)
		for _, pod := range pods {
			names = append(names, pod.Node)
		}
		return names
	}
	assert.Equal(t, []string{"node", "node-dpu", "node-smart-nic"}, nodes())
	o.Node = "node"
	assert.Equal(t, []string{"node"}, nodes(), "no more requests are needed")
	t.Setenv("ABSENT", "app=ovnkube-node")
	assert.Equal(t, []string{"node-dpu", "node-smart-nic"}, nodes())
}
