package ovnverify

import (
	"context"
	"io"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/run"
)

// Capture checks the whole node and writes the sample that decided to w, as a
// gzipped tar archive that [Config.From] replays to the report returned here.
// Every later release will read it. It holds no keys or certificates.
//
// Where [Check] returns a report beside an error, so does Capture, and it has
// then written the last sample. With a nil report, there is no capture.
func Capture(ctx context.Context, config Config, w io.Writer) (*diff.Report, error) {
	r, err := run.Capture{Config: config.internal()}.Write(ctx, w)
	return publicReport(r), err
}

// CaptureFile is Capture to a file of mode 0600, which appears whole or not
// at all. Its folder must exist. Unless overwrite is set, an existing file gives fs.ErrExist.
func CaptureFile(ctx context.Context, config Config, path string, overwrite bool) (*diff.Report, error) {
	r, err := run.Capture{Config: config.internal()}.ToFile(ctx, path, overwrite)
	return publicReport(r), err
}
