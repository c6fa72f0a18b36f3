package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/cli/demo"
)

func (e *Exporter) get(t *testing.T, path string) (status int, body string) {
	t.Helper()
	response := httptest.NewRecorder()
	e.Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return response.Code, response.Body.String()
}

func observed(t *testing.T) (*Exporter, *diff.Report) {
	t.Helper()
	report, err := demo.Check(t.Context())
	require.NoError(t, err)
	e := New(ovnverify.WatchConfig{Interval: time.Minute})
	e.Observe(ovnverify.Update{Report: report, Open: report.Findings, Started: time.Unix(100, 0), Duration: 2 * time.Second})
	return e, report
}

func TestCheckThatCannotRunNeverLooksHealthy(t *testing.T) {
	e, report := observed(t)
	expect := func(e *Exporter, health int, lines ...string) string {
		t.Helper()
		status, _ := e.get(t, "/healthz")
		assert.Equal(t, health, status)
		_, body := e.get(t, "/metrics")
		for _, line := range lines {
			assert.Contains(t, body, "\novnverify_"+line+"\n")
		}
		return body
	}
	const punted, unverified = `findings{kind="punted",severity="error"} 2`, `findings{kind="unverified",severity="warning"} `
	expect(New(ovnverify.WatchConfig{Interval: time.Minute}), http.StatusServiceUnavailable, "check_success 0", unverified+"1")
	expect(e, http.StatusOK, punted, unverified+"0", "check_success 1", `vips{state="healthy"} 3`, `vips{state="broken"} 1`,
		"last_check_timestamp_seconds 102", "last_check_duration_seconds 2", "check_failures_total 0")

	latencies := []time.Duration{250 * time.Millisecond, time.Hour}
	e.Observe(ovnverify.Update{Report: report, Open: report.Findings, Partial: true, Started: time.Unix(130, 0), Latencies: latencies})
	expect(e, http.StatusOK, "last_check_timestamp_seconds 102", "last_check_duration_seconds 2", "propagation_seconds_count 2",
		"propagation_seconds_sum 3600.25", `propagation_seconds_bucket{le="0.1"} 0`, `propagation_seconds_bucket{le="0.25"} 1`)

	e.Observe(ovnverify.Update{Err: errors.New("no socket")})
	body := expect(e, http.StatusServiceUnavailable, punted, unverified+"1", "check_success 0", `vips{state="healthy"} 0`, "check_failures_total 1")
	assert.NotContains(t, body, `severity="error"} 0`)
}

func TestErrorThatCannotBeJudgedAgainKeepsItsAlert(t *testing.T) {
	e, earlier := observed(t)
	e.Observe(ovnverify.Update{Report: &diff.Report{Verdict: diff.Unknown}, Open: earlier.Findings})
	_, body := e.get(t, "/metrics")
	assert.Contains(t, body, `findings{kind="punted",severity="error"} 2`)
}

func TestSeriesPerVIPAreCapped(t *testing.T) {
	e, report := observed(t)
	for i := range 500 {
		f := report.Findings[0]
		f.VIP = fmt.Sprint("10.0.0.1:", i)
		report.Findings = append(report.Findings, f)
	}
	e.Observe(ovnverify.Update{Report: report, Open: report.Findings})
	_, body := e.get(t, "/metrics")
	assert.Equal(t, mostVIPSeries, strings.Count(body, "\novnverify_broken_vip_info{"))
}

func TestPromtoolAccepts(t *testing.T) {
	promtool := os.Getenv("OVNVERIFY_PROMTOOL")
	if promtool == "" {
		t.Skip(`"make test-alerts" runs this`)
	}
	e, _ := observed(t)
	_, body := e.get(t, "/metrics")
	cmd := exec.CommandContext(t.Context(), promtool, "check", "metrics")
	cmd.Stdin = strings.NewReader(body)
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestLabelsCarryNoControlCharacters(t *testing.T) {
	e, report := observed(t)
	report.Findings[0].Service, report.Findings[0].Datapath = "a\x1b[2J\r\u009b", "b\x00\xff\u202e"
	e.Observe(ovnverify.Update{Report: report, Open: report.Findings})
	status, body := e.get(t, "/metrics")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, `service="a\\x1b[2J\\r\\u009b"`)
	assert.NotRegexp(t, `[^\n -~]`, body)
}

func TestUnhealthyWhenOnlyChangesAreJudged(t *testing.T) {
	_, report := observed(t)
	synctest.Test(t, func(t *testing.T) {
		e := New(ovnverify.WatchConfig{Interval: time.Minute})
		for _, step := range []struct {
			partial bool
			health  int
		}{{false, http.StatusOK}, {true, http.StatusServiceUnavailable}, {false, http.StatusOK}} {
			e.Observe(ovnverify.Update{Report: report, Partial: step.partial, Started: time.Now()})
			time.Sleep(time.Minute + ovnverify.DefaultGatewaySettle + time.Second)
			status, body := e.get(t, "/healthz")
			assert.Equal(t, step.health, status, body)
		}
	})
}
