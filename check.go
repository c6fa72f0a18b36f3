package ovnverify

import (
	"context"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// Check verifies one node. If a later sample fails or ctx ends while a mismatch
// settles, it returns what it had found beside the error. That report is never
// OK, and a mismatch that had not yet lasted is [diff.Unverified] in it.
func Check(ctx context.Context, config Config) (*diff.Report, error) {
	return askNode(ctx, config, (*run.Node).Check)
}

// Audit holds all of one node's bridge against the southbound database: the
// flows of every ACL, route, NAT rule and port. It settles, and is cut short,
// as [Check] is. The config's Service and VIP do not narrow it, and it can do
// without the northbound database, which only names what is lost.
func Audit(ctx context.Context, config Config) (*diff.Report, error) {
	return askNode(ctx, config, (*run.Node).RunAudit)
}

func askNode(
	ctx context.Context, config Config, ask func(*run.Node, context.Context) (*report.Report, error),
) (*diff.Report, error) {
	n, err := run.Open(ctx, config.internal())
	if err != nil {
		return nil, err
	}
	r, err := ask(n, ctx)
	return publicReport(n.Baseline.Apply(r, "")), err
}

// Explain checks one Service, VIP, load balancer or backend, named as for
// [diff.Explain], and returns each layer's evidence with the report. The target replaces the
// config's Service and VIP. An unknown one gives ErrNoMatch, with suggestions.
// Like [Check], it returns what it had found if settling is cut short.
func Explain(ctx context.Context, config Config, target string) (*diff.Explanation, error) {
	x, err := run.Explain(ctx, config.internal(), target)
	return hook.Convert[*diff.Explanation](x), err
}

// Collect takes one sample, with the logical flows of every VIP, for
// [diff.Compare] or [diff.Explain].
func Collect(ctx context.Context, config Config) (diff.Input, error) {
	n, err := run.Open(ctx, config.internal())
	if err != nil {
		return diff.Input{}, err
	}
	e, err := n.Collect(ctx)
	if err != nil {
		return diff.Input{}, err
	}
	in := hook.Convert[diff.Input](e)
	in.Service, in.VIP = config.Service, n.Target().VIP
	in.All, in.Audit = config.All, config.Audit
	return in, nil
}
