package deploy

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

var update = flag.Bool("update", false, "copy the alerts into the PrometheusRule")

func TestPrometheusRuleHasTheAlerts(t *testing.T) {
	path := deployed("monitoring/prometheusrule.yaml")
	head, _, _ := strings.Cut(string(read(t, path)), "\nspec:\n")
	want := head + "\nspec:\n"
	for line := range strings.Lines(string(read(t, deployed("alerts.yaml")))) {
		want += "  " + line
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	assert.Equal(t, want, string(read(t, path)))
}

// startPrometheus returns the address of its API. Alerts fire at once:
// alerts_test.yaml tests how long they wait.
func startPrometheus(t *testing.T, program, target string) string {
	t.Helper()
	dir := t.TempDir()
	rules := regexp.MustCompile(`for: \d+m`).ReplaceAll(read(t, deployed("alerts.yaml")), []byte("for: 0s"))
	config := fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yaml]
scrape_configs: [{job_name: ovnverify, static_configs: [{targets: [%q]}]}]`, target)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), rules, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yaml"), config, 0o600))
	cmd := exec.CommandContext(t.Context(), program, "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir = dir
	return "http://" + serve(t, cmd)(`msg="Listening on" address=`) + "/api/v1/"
}

type answer struct {
	Status string
	Data   struct {
		Alerts []struct {
			State               string
			Labels, Annotations map[string]string
		}
		Result []struct{ Value [2]json.RawMessage }
	}
}

func TestPrometheusAlertsOnARealFault(t *testing.T) {
	program := os.Getenv("OVNVERIFY_PROMETHEUS")
	if program == "" {
		t.Skip(`"make test-alerts" runs this`)
	}
	node := brokenNode(t)
	watch := node.Command(t.Context(), staticBinary(t), "watch", "--listen=127.0.0.1:0", "--interval=200ms", "--settle=0s")
	target := serve(t, watch)("listen=")
	api := startPrometheus(t, program, target)
	ask := func(c require.TestingT, path string) (a answer) {
		body, err := get(t, api+path)
		require.NoError(c, err)
		require.NoError(c, json.Unmarshal(body, &a), "%s", body)
		require.Equal(c, "success", a.Status, "%s", body)
		return a
	}
	awaitAlerts := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var firing []string
			for _, alert := range ask(c, "alerts").Data.Alerts {
				text := strings.Join([]string{alert.State, alert.Labels["alertname"], alert.Annotations["summary"], alert.Annotations["description"]}, "|")
				firing = append(firing, text)
			}
			assert.ElementsMatch(c, want, firing)
		}, 2*time.Minute, 200*time.Millisecond)
	}

	awaitAlerts("firing|OVNLoadBalancerBroken|demo/db is broken on node1|" +
		"1 of its VIPs is broken there: punted. For the cause and the cure, run: kubectl ovnverify check --node node1")

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(read(t, deployed("monitoring/dashboard.json")), &dashboard))
	shown := map[string]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			// A rate needs a second scrape.
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				result := ask(c, "query?query="+url.QueryEscape(strings.ReplaceAll(target.Expr, "$node", ".*"))).Data.Result
				require.NotEmpty(c, result, "the panel %q is empty", panel.Title)
				shown[panel.Title] = strings.Trim(string(result[0].Value[1]), `"`)
			}, time.Minute, 200*time.Millisecond)
		}
	}
	assert.Subset(t, shown, map[string]string{
		"Broken nodes": "1", "Broken VIPs": "1", "Nodes not fully verified": "0", "Nodes watched": "1", "What is broken now": "1",
	})

	node.Restart(ovntest.Controller)
	awaitAlerts()
	require.NoError(t, watch.Process.Kill())
	awaitAlerts("firing|OVNVerifyDown|The watcher on "+target+" does not answer|",
		"firing|OVNVerifyNotChecking|No check has completed on any node for ten minutes|")
}
