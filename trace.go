package ovnverify

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/run"
)

// Trace follows one client's connection across nodes, to each backend and back. It sends nothing.
//
// The client is a pod, as "namespace/name" or its address; a node's own host, as "node/name"; or a
// logical port's name or id. Any other address is a client outside, which enters at the node that has the
// target's address, or at [Config.Node]. The target is a Service, as "namespace/name[:port]" or its DNS name; a pod, as
// "namespace/name:port"; or any "address:port", with [Config.Protocol] if it is not TCP.
//
// Only the nodes on the way are read: through Kubernetes, through [Config.Peers], or from saved
// evidence. A way that leads to a node that cannot be read is [diff.WayUnknown]. A broken way
// settles, and is cut short, as in [Check]. A client or a target that does not exist gives ErrNoMatch.
func Trace(ctx context.Context, config Config, client, target string) (*diff.Trace, error) {
	t, err := run.Trace(ctx, config.internal(), config.traceQuery(client, target))
	return hook.Convert[*diff.Trace](t), err
}

// CaptureTrace is [Trace], and then a [Capture] of each node on the way, all in one archive.
// From that, [Config.From] answers the same question. With a nil trace, there is no capture.
func CaptureTrace(ctx context.Context, config Config, client, target string, w io.Writer) (*diff.Trace, error) {
	t, err := run.Capture{Config: config.internal()}.WriteTrace(ctx, config.traceQuery(client, target), w)
	return hook.Convert[*diff.Trace](t), err
}

// CaptureTraceFile is to CaptureTrace what [CaptureFile] is to Capture.
func CaptureTraceFile(
	ctx context.Context, config Config, client, target, path string, overwrite bool,
) (*diff.Trace, error) {
	capture := run.Capture{Config: config.internal()}
	t, err := capture.TraceToFile(ctx, config.traceQuery(client, target), path, overwrite)
	return hook.Convert[*diff.Trace](t), err
}

func (c Config) traceQuery(client, target string) run.TraceQuery {
	return run.TraceQuery{Client: client, Target: target, Protocol: c.Protocol}
}

// ExpectReaches returns nil if a client's connection reaches each of the target's backends, and
// the reply comes back. The arguments are those of [Trace]. A way that is unknown fails it.
func ExpectReaches(ctx context.Context, config Config, client, target string) error {
	return expectOutcome(ctx, config, client, target, diff.WayDelivered)
}

// ExpectDenied returns nil if policy keeps a client from every one of the target's backends.
// A way that is broken or unknown fails it: the policy might not hold once that is mended.
func ExpectDenied(ctx context.Context, config Config, client, target string) error {
	return expectOutcome(ctx, config, client, target, diff.WayDenied)
}

func expectOutcome(ctx context.Context, config Config, client, target string, want diff.WayOutcome) error {
	t, err := Trace(ctx, config, client, target)
	if err != nil {
		return err
	}
	if t.Outcome != want || slices.ContainsFunc(t.Ways, func(w diff.Way) bool { return w.Outcome != want }) {
		return fmt.Errorf("not every way is %s:\n%s", want, strings.TrimSpace(t.String()))
	}
	return nil
}
