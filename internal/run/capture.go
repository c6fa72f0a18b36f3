package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
)

// A Capture saves the sample that decided a check of the whole node.
type Capture struct {
	Config
	// Lasted, if not nil, are the findings that a watch has seen last. One sample
	// is then enough, and its other mismatches are saved as not known to last.
	Lasted []report.Finding
}

// Write is ovnverify.Capture.
func (c Capture) Write(ctx context.Context, w io.Writer) (*report.Report, error) {
	c.Service, c.VIP = "", ""
	c.Named = ""
	n, err := Open(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	capture, r, cutShort := c.prepare(ctx, n)
	if capture == nil {
		return nil, cutShort
	}
	if err := capture.Write(w); err != nil {
		return nil, fmt.Errorf("write the capture: %w", err)
	}
	return r, cutShort
}

// prepare checks a whole node. If it has a capture, an error says only that settling was cut short.
func (c Capture) prepare(ctx context.Context, n *Node) (*saved.Capture, *report.Report, error) {
	// What was read is saved even after ctx has ended.
	packing, stopPacking := context.WithCancel(context.WithoutCancel(ctx))
	defer stopPacking()
	var early saved.HeadStart
	q := captureQuestion(n)
	q.Request.BridgeRead = func(bridge *openflow.Bridge) { early.Add(packing, bridge) }
	a, cutShort := c.take(ctx, n, q)
	if a.Report == nil && errors.Is(cutShort, errs.ErrBridge) && errors.Is(cutShort, errs.ErrUnavailable) {
		a, cutShort = takeWithoutBridges(ctx, n, cutShort)
	}
	if a.Report == nil {
		return nil, nil, cutShort
	}
	if cutShort == nil {
		n.addAllPolicies(ctx, a.evidence)
	}
	var auditing errgroup.Group
	canSample := cutShort == nil && c.Lasted == nil // a watch's update should not wait for that
	auditing.Go(func() error { return c.settleAudit(ctx, n, a.evidence, canSample) })
	capture, err := saved.NewCapture(packing, a.evidence, early)
	cutShort = cmp.Or(cutShort, auditing.Wait())
	if err != nil {
		return nil, nil, fmt.Errorf("write the capture: %w", err)
	}
	return capture, a.Report, cutShort
}

func captureQuestion(n *Node) Question {
	q := n.Question()
	q.Request.Needs |= evidence.LogicalFlows | evidence.AuditRows | evidence.Owners | evidence.Policy
	q.Request.Withhold = !n.Audit
	return q
}

// takeWithoutBridges saves what is left when ovs-vswitchd is down.
func takeWithoutBridges(ctx context.Context, n *Node, failure error) (answer, error) {
	q := captureQuestion(n)
	q.Request.WithoutBridges = true
	n.Observe = func(e *evidence.Evidence) { e.Notes = append(e.Notes, "no flows could be saved: "+failure.Error()) }
	a, err := n.ask(ctx, q, true)
	if a.Report == nil {
		return a, failure
	}
	return a, err
}

func (c Capture) take(ctx context.Context, n *Node, q Question) (answer, error) {
	if c.Lasted == nil {
		return n.ask(ctx, q, true)
	}
	s, err := n.sample(ctx, q)
	if err != nil {
		return answer{}, err
	}
	unsettled := settle.Changed(s.Findings, c.Lasted)
	n.AskController(ctx, s, true)
	return n.conclude(ctx, s, evidence.Settling{Unsettled: unsettled}), nil
}

// settleAudit records in a sample which of its differences were only changes in
// flight, since an audit of the capture could not tell. Without further samples,
// all are left unsettled.
func (c Capture) settleAudit(ctx context.Context, n *Node, e *evidence.Evidence, canSample bool) error {
	if n.Live == nil || n.Audit || n.Settle == 0 {
		return nil
	}
	captured, err := auditQuestion().judge(e)
	if err != nil || len(settle.Mismatches(captured.Findings)) == 0 {
		return err
	}
	var later answer
	if canSample {
		later, err = n.ask(ctx, auditQuestion(), false)
	}
	if later.Report == nil || err != nil {
		e.Settling.Unsettled = append(e.Settling.Unsettled, settle.Mismatches(captured.Findings)...)
		return ctx.Err()
	}
	e.Settling.Converging = append(e.Settling.Converging, settle.Changed(captured.Findings, later.Findings)...)
	return nil
}

// ToFile is ovnverify.CaptureFile.
func (c Capture) ToFile(ctx context.Context, path string, overwrite bool) (*report.Report, error) {
	return saveAs(path, overwrite, func(w io.Writer) (*report.Report, error) { return c.Write(ctx, w) })
}

// saveAs makes a file appear whole or not at all. It is whole if write returns a result, even beside an error.
func saveAs[Result any](path string, overwrite bool, write func(io.Writer) (*Result, error)) (*Result, error) {
	failed := func(err error) (*Result, error) {
		return nil, fmt.Errorf("save the capture as %s: %w", path, err)
	}
	if info, err := os.Lstat(path); err == nil && !overwrite {
		return failed(fs.ErrExist)
	} else if err == nil && !info.Mode().IsRegular() {
		return failed(errors.New("it is not a regular file"))
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".ovnverify-*")
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		// The temporary name would only confuse.
		return failed(fmt.Errorf("the folder %s: %w", filepath.Dir(path), pathErr.Err))
	} else if err != nil {
		return failed(err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	r, cutShort := write(temp)
	if r == nil {
		return nil, cutShort
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return failed(err)
	}
	// A link, unlike a rename, fails if the file has appeared meanwhile.
	// Where links are not supported, the look above must do.
	if !overwrite {
		if err := os.Link(temp.Name(), path); err == nil {
			return r, cutShort
		} else if errors.Is(err, fs.ErrExist) {
			return failed(fs.ErrExist)
		}
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return failed(err)
	}
	return r, cutShort
}

// ToFolder saves a capture whose name sorts by time after the prefix.
func (c Capture) ToFolder(ctx context.Context, dir, prefix string) (path string, _ *report.Report, _ error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	now := time.Now().UTC().Format("20060102T150405.000000Z")
	path = filepath.Join(dir, fmt.Sprintf("%.150s-%s.tar.gz", prefix, now))
	r, err := c.ToFile(ctx, path, false)
	if r == nil {
		return "", nil, err
	}
	return path, r, nil
}
