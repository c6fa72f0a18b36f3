package ovnverify

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// ExpectConsistent returns nil if the verdict is OK, and no daemon is known to be
// down. Like Check, it gives a mismatch time to settle, so other tests' changes do not fail it.
func ExpectConsistent(ctx context.Context, config Config) error {
	return requireWorking(Check(ctx, config))
}

// ExpectAudited is ExpectConsistent for an [Audit]. It too gives a
// difference time to settle, so other tests' changes do not fail it.
func ExpectAudited(ctx context.Context, config Config) error {
	return requireWorking(Audit(ctx, config))
}

// requireWorking also fails for a node whose flows are right today, and which would miss the next change.
func requireWorking(report *diff.Report, err error) error {
	report, err = requireOK(report, err)
	if err == nil && slices.ContainsFunc(report.Findings, func(f diff.Finding) bool { return f.Kind == diff.DaemonDown }) {
		return errors.New(strings.TrimSpace(report.String()))
	}
	return err
}

func requireOK(report *diff.Report, err error) (*diff.Report, error) {
	if err == nil && report.Verdict != diff.OK {
		err = errors.New(strings.TrimSpace(report.String()))
	}
	return report, err
}

// expectService takes one sample of one Service, and fails unless it is consistent.
func expectService(ctx context.Context, config Config, service string) (*diff.Report, error) {
	if service == "" {
		return nil, errs.Newf(errs.ErrMistake, "name a Service, as namespace/name")
	}
	config.Service, config.Target = service, ""
	config.All, config.Settle = true, OneSample
	report, err := expectBalancing(ctx, config)
	if err != nil {
		return report, err
	}
	for _, f := range report.Findings {
		if f.Kind == diff.NoVIP {
			return nil, errs.Newf(errs.ErrNoMatch, "no load balancer matches %q: %s", service, f.Cause)
		}
	}
	return report, nil
}

// expectBalancing is ExpectConsistent up to the choice of a backend. Tests often
// give a Service backends that do not exist.
func expectBalancing(ctx context.Context, config Config) (*diff.Report, error) {
	config.Baseline = nil
	return requireOK(askNode(ctx, config, (*run.Node).CheckBalancing))
}

// ExpectBackends returns nil if the node balances a Service rightly, and over
// exactly these backends ("address:port"), in any order. They are those of all
// its VIPs together, and each of its ports must have some; set config.VIP to ask
// about one. It takes one sample, and does not follow packets on to the backends, as [ExpectConsistent] does.
func ExpectBackends(ctx context.Context, config Config, service string, backends ...string) error {
	var want, have []string
	for _, text := range backends {
		backend := ovnnb.ParseVIP(text, "").Addr
		if !backend.IsValid() {
			return errs.Newf(errs.ErrMistake, "bad backend %q: write ADDRESS:PORT, with brackets around IPv6", text)
		}
		want = append(want, endpoint.Format(backend))
	}
	report, err := expectService(ctx, config, service)
	if err != nil {
		return err
	}
	for _, healthy := range report.Healthy {
		have = append(have, healthy.Backends...)
	}
	slices.Sort(want)
	slices.Sort(have)
	want, have = slices.Compact(want), slices.Compact(have)
	if !slices.Equal(want, have) {
		return fmt.Errorf("%s on %s has the backends [%s], not [%s]; "+
			"the bridge agrees with the northbound database, so the difference is there",
			service, plaintext.Line(report.Chassis), plaintext.List(have, 20), plaintext.List(want, 20))
	}
	return expectEveryPortServed(report)
}

// expectEveryPortServed goes by port, since one port's VIPs rightly differ: a
// Local policy, or a family that the Service lacks, leaves some of them empty.
func expectEveryPortServed(report *diff.Report) error {
	portOf := func(s diff.Subject) string { return fmt.Sprint(s.Protocol, endpoint.Parse(s.VIP).Port()) }
	served := map[string]bool{}
	for _, healthy := range report.Healthy {
		served[portOf(healthy.Subject)] = true
	}
	for _, f := range report.Findings {
		if f.Kind == diff.NoBackends && len(served) > 0 && !served[portOf(f.Subject)] {
			return fmt.Errorf("one of its ports has no backends: %s", f)
		}
	}
	return nil
}

// ExpectRejects returns nil if a Service has no backends and the node rejects
// connections to each of its VIPs. It takes one sample.
func ExpectRejects(ctx context.Context, config Config, service string) error {
	report, err := expectService(ctx, config, service)
	if err != nil {
		return err
	}
	if len(report.Healthy) > 0 {
		h := report.Healthy[0]
		return fmt.Errorf("%s on %s is not rejected: the northbound database has the backends %s, "+
			"and the bridge balances over them",
			h.Subject, plaintext.Line(h.Datapath), plaintext.List(h.Backends, 20))
	}
	for _, f := range report.Findings {
		if f.Kind == diff.NoBackends && f.Handling != diff.Rejects {
			return fmt.Errorf("not rejected: %s", f)
		}
	}
	if report.Summary.NoBackends < report.Summary.VIPs {
		return fmt.Errorf("%s is not rejected: no datapath of %s decides some of its VIPs",
			service, plaintext.Line(report.Chassis))
	}
	return nil
}

// WaitFor calls expect until it returns nil or ctx ends. The error then wraps
// both the context's and the last diagnosis. A malformed argument or Config ends it at once.
func WaitFor(ctx context.Context, expect func(context.Context) error) error {
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := expect(ctx)
		if err == nil || errors.Is(err, errs.ErrMistake) {
			return err
		}
		// A call that the deadline cut short has nothing new to say.
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if err := run.Sleep(ctx, pause); err != nil {
			return fmt.Errorf("%w; still wrong: %w", err, last)
		}
	}
}

// TB is the part of testing.TB that CaptureOnFailure needs. GinkgoT() has it too.
type TB interface {
	Name() string
	Failed() bool
	Cleanup(func())
	Logf(format string, args ...any)
}

var unfitForFileName = regexp.MustCompile(`[^\w.-]+`)

// CaptureOnFailure saves a capture in dir when the test ends, if it has
// failed, and logs where. Call it after the set-up that it should see, since
// cleanups run last to first.
func CaptureOnFailure(t TB, config Config, dir string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		config.Settle = OneSample
		name := unfitForFileName.ReplaceAllString(t.Name(), "_")
		path, _, err := run.Capture{Config: config.internal()}.ToFolder(context.Background(), dir, name)
		if err != nil {
			t.Logf("ovnverify: no capture: %v", err)
		} else {
			t.Logf("ovnverify: to see the node as it was: ovnverify check --from %s", path)
		}
	})
}
