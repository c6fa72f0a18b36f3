package cli

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func TestLatestReportNeverVouchesForAnUncheckedNode(t *testing.T) {
	latest := &latestReport{}
	expect := func(query string, status int, says string) {
		t.Helper()
		response := httptest.NewRecorder()
		latest.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/report"+query, nil))
		assert.Equal(t, status, response.Code)
		assert.Regexp(t, says, response.Body.String())
	}
	expect("", http.StatusServiceUnavailable, "no check has succeeded")

	healthy := &diff.Report{Verdict: diff.OK, Chassis: "node1"}
	latest.observe(ovnverify.Update{Report: healthy})
	expect("", http.StatusOK, "^OK node1")
	expect("?format=json", http.StatusOK, `"verdict": "ok"`)
	expect("?format=pdf", http.StatusBadRequest, "choose one of text, json")

	latest.observe(ovnverify.Update{Err: errors.New("no socket")})
	expect("", http.StatusOK, "(?s)^UNKNOWN node1.*could not run: no socket")
	assert.Equal(t, diff.OK, healthy.Verdict, "the watch's own report is left alone")

	latest.observe(ovnverify.Update{Report: healthy})
	expect("", http.StatusOK, "^OK node1")
}
