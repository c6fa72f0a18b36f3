package ovnverify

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

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
)

// Capture checks the whole node and writes the sample that decided to w, as a
// gzipped tar archive that [Config.From] replays to the report returned here.
// Every later release will read it. It holds no keys or certificates.
//
// Where [Check] returns a report beside an error, so does Capture, and it has
// then written the last sample. With a nil report, there is no capture.
func Capture(ctx context.Context, config Config, w io.Writer) (*diff.Report, error) {
	config.Service, config.VIP = "", ""
	n, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	n.keepsSamples = true
	report, e, cutShort := n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) {
		return n.compare(ctx, n.request(evidence.LogicalFlows|evidence.AuditRows|evidence.Owners))
	})
	if report == nil {
		return nil, cutShort
	}
	var auditing errgroup.Group
	canSample := cutShort == nil
	auditing.Go(func() error { return n.settleAudit(ctx, e, canSample) })
	capture, err := saved.NewCapture(e)
	cutShort = cmp.Or(cutShort, auditing.Wait())
	if err == nil {
		err = capture.Write(w)
	}
	if err != nil {
		return nil, fmt.Errorf("write the capture: %w", err)
	}
	return report, cutShort
}

// CaptureFile is Capture to a file of mode 0600, which appears whole or not
// at all. Its folder must exist. Unless overwrite is set, an existing file gives fs.ErrExist.
func CaptureFile(ctx context.Context, config Config, path string, overwrite bool) (*diff.Report, error) {
	failed := func(err error) (*diff.Report, error) { return nil, fmt.Errorf("save the capture as %s: %w", path, err) }
	if info, err := os.Lstat(path); err == nil && !overwrite {
		return failed(fs.ErrExist)
	} else if err == nil && !info.Mode().IsRegular() {
		return failed(errors.New("it is not a regular file"))
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".ovnverify-*")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return failed(fmt.Errorf("the folder %s: %w", filepath.Dir(path), pathErr.Err)) // the temporary name would only confuse
	} else if err != nil {
		return failed(err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	report, cutShort := Capture(ctx, config, temp)
	if report == nil {
		return nil, cutShort
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return failed(err)
	}
	// A link, unlike a rename, fails if the file has appeared meanwhile.
	// Where links are not supported, the look above must do.
	if !overwrite {
		if err := os.Link(temp.Name(), path); err == nil {
			return report, cutShort
		} else if errors.Is(err, fs.ErrExist) {
			return failed(fs.ErrExist)
		}
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return failed(err)
	}
	return report, cutShort
}

// captureInto saves a capture whose name sorts by time after the prefix.
func captureInto(ctx context.Context, config Config, dir, prefix string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%.150s-%s.tar.gz", prefix, time.Now().UTC().Format("20060102T150405.000000Z")))
	if report, err := CaptureFile(ctx, config, path, false); report == nil {
		return "", err
	}
	return path, nil
}
