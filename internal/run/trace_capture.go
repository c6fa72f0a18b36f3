package run

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/report"
)

// WriteTrace is ovnverify.CaptureTrace. It holds one node's evidence at a time.
func (c Capture) WriteTrace(ctx context.Context, q TraceQuery, w io.Writer) (*report.Trace, error) {
	c.Named = "" // a capture has all of Kubernetes' objects
	tracer, err := OpenTracer(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	t, cutShort := tracer.Trace(ctx, q)
	if t == nil {
		return nil, cutShort
	}
	clear(tracer.read)
	names := make([]string, len(t.Nodes))
	for i, n := range t.Nodes {
		names[i] = n.Name
	}
	err = saved.WriteCaptures(w, names, func(name string) (*saved.Capture, error) {
		n, err := tracer.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		capture, _, err := c.prepare(ctx, n)
		if capture == nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		cutShort = cmp.Or(cutShort, err)
		return capture, nil
	})
	if err != nil {
		return nil, fmt.Errorf("write the capture: %w", err)
	}
	return t, cutShort
}

// TraceToFile is ovnverify.CaptureTraceFile.
func (c Capture) TraceToFile(ctx context.Context, q TraceQuery, path string, overwrite bool) (*report.Trace, error) {
	return saveAs(path, overwrite, func(w io.Writer) (*report.Trace, error) { return c.WriteTrace(ctx, q, w) })
}
