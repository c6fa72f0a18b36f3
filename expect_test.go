package ovnverify_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func TestExpectBackendsAndRejects(t *testing.T) {
	ctx, config := t.Context(), captured()
	require.NoError(t, ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.2.4:8080", "10.244.1.3:8080"))
	require.NoError(t, ovnverify.ExpectRejects(ctx, config, "demo/batch"))
	for says, err := range map[string]error{
		"1 of 5 VIPs broken":        ovnverify.ExpectConsistent(ctx, config),
		"not [10.244.1.3:8080]":     ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.1.3:8080"),
		"punted demo/postgres":      ovnverify.ExpectBackends(ctx, config, "demo/postgres", "10.244.1.4:5432"),
		"bad backend":               ovnverify.ExpectBackends(ctx, config, "demo/web", "pod"),
		`did you mean "demo/web"`:   ovnverify.ExpectBackends(ctx, config, "demo/wbe"),
		`did you mean "demo/batch"`: ovnverify.ExpectRejects(ctx, config, "demo/bacth"),
		"is not rejected":           ovnverify.ExpectRejects(ctx, config, "demo/web"),
		"name a Service":            ovnverify.ExpectRejects(ctx, config, ""),
	} {
		assert.ErrorContains(t, err, says)
	}
}

func TestExpectGoneDoesNotPassForASlip(t *testing.T) {
	ctx, config := t.Context(), captured()
	for _, name := range []string{"demo/wbe", "web", "shop/something-else", "", "Service_demo/web_TCP_cluster"} {
		for _, vip := range []string{webVIP, "172.30.12.7", "172.30.12.7:8080"} {
			assert.ErrorContains(t, ovnverify.ExpectGone(ctx, config, name, "172.30.99.99", vip), `still has `+webVIP+`, for "demo/web"`)
		}
	}
	assert.ErrorContains(t, ovnverify.ExpectGone(ctx, config, "demo/web", "172.30.99.99"), "still has its load balancer")
	assert.NoError(t, ovnverify.ExpectGone(ctx, config, "demo/cache", "172.30.99.99:80"))
}

func TestWaitForDoesNotRepeatAMistake(t *testing.T) {
	for says, expect := range map[string]func(context.Context) error{
		"bad VIP":        func(ctx context.Context) error { return ovnverify.ExpectGone(ctx, captured(), webVIP, "demo/web") },
		"bad backend":    func(ctx context.Context) error { return ovnverify.ExpectBackends(ctx, captured(), "demo/web", "pod") },
		"name a Service": func(ctx context.Context) error { return ovnverify.ExpectRejects(ctx, captured(), "") },
		"negative":       func(ctx context.Context) error { return ovnverify.ExpectConsistent(ctx, ovnverify.Config{Timeout: -1}) },
	} {
		assert.ErrorContains(t, ovnverify.WaitFor(t.Context(), expect), says)
	}
}

func TestExpectGoneWhereRowsNameNoService(t *testing.T) {
	config := unpack(t, t.TempDir(), func(_ string, data []byte) []byte {
		return fixture.Renamed(fixture.Renamed(data, "k8s.ovn.org/", "example.org/"), "Service_", "shared-")
	})
	require.ErrorContains(t, ovnverify.ExpectGone(t.Context(), config, "shop/cart", webVIP), "shop/cart is not known to be gone")
	assert.NoError(t, ovnverify.ExpectGone(t.Context(), config, "shop/cart", "172.30.99.99:80"))
}

func TestExpectGoneNeedsTheFlowsGoneToo(t *testing.T) {
	config := unpack(t, t.TempDir(), func(name string, data []byte) []byte {
		if name == "ovnnb_db.db" {
			return fixture.Renamed(data, "172.30.12.7", "172.30.12.8")
		}
		return data
	})
	require.ErrorContains(t, ovnverify.ExpectGone(t.Context(), config, "demo/cache", webVIP), "stale-vip")
	require.ErrorContains(t, ovnverify.ExpectGone(t.Context(), config, "demo/cache", "172.30.12.7:81"), "stale-vip", "a mistyped port")

	noFlows := unpack(t, t.TempDir(), func(name string, data []byte) []byte {
		if strings.HasSuffix(name, ".txt") {
			return nil
		}
		return data
	})
	assert.ErrorContains(t, ovnverify.ExpectGone(t.Context(), noFlows, "demo/cache", "172.30.99.99:80"), "not known to be gone")
}

func TestWaitForEndsWithTheLastDiagnosis(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wrong, tries := errors.New("wrong"), 0
	err := ovnverify.WaitFor(ctx, func(ctx context.Context) error {
		tries++
		if tries == 1 {
			return wrong
		}
		cancel()
		return ctx.Err()
	})
	require.ErrorIs(t, err, wrong)
	require.ErrorIs(t, err, context.Canceled)
	assert.NoError(t, ovnverify.WaitFor(t.Context(), func(context.Context) error { return nil }))
}

// An endedTest runs its cleanup at once.
type endedTest struct {
	failed bool
	log    string
}

func (*endedTest) Name() string                      { return "TestWeb/first try" }
func (e *endedTest) Failed() bool                    { return e.failed }
func (*endedTest) Cleanup(f func())                  { f() }
func (e *endedTest) Logf(format string, args ...any) { e.log = fmt.Sprintf(format, args...) }

func TestCaptureOnFailureOnly(t *testing.T) {
	passed, failed := endedTest{}, endedTest{failed: true}
	ovnverify.CaptureOnFailure(&passed, captured(), t.TempDir())
	assert.Empty(t, passed.log)
	ovnverify.CaptureOnFailure(&failed, captured(), t.TempDir())
	_, path, _ := strings.Cut(failed.log, "--from ")
	assert.Contains(t, path, "TestWeb_first_try-")
	assert.FileExists(t, path)
}
