package archive

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// docs/limits.md gives these beside the needs of 25,000 Services.
const (
	// MaxFile bounds one file that is read, decompressed.
	MaxFile = 512 << 20

	maxInnerZip = 4 << 30
	maxUnpacked = 32 << 30 // one archive, with what is only skipped
	maxMembers  = 1_000_000
	maxLayers   = 8 // of archives and compression
)

// errArchiveLimit marks a limit that an archive passed, as opposed to a file
// that the visitor wanted.
var errArchiveLimit = fmt.Errorf("archive: %w", errs.ErrLimit)

func overLimit(format string, args ...any) error { return errs.Newf(errArchiveLimit, format, args...) }

func tooManyMembers(archive string) error {
	return overLimit("%s: it has more than %d members", archive, maxMembers)
}

func skippable(err error) bool {
	return errors.Is(err, errs.ErrMalformed) || errors.Is(err, errArchiveLimit)
}

// Damaged names the file that err, which may be nil, came from. An error
// without a class becomes errs.ErrMalformed.
func Damaged(name string, err error) error {
	if err == nil {
		return nil
	}
	classes := []error{errs.ErrLimit, errs.ErrMalformed, errs.ErrWrongSource, errs.ErrAmbiguous, errs.ErrUnavailable}
	for _, class := range classes {
		if errors.Is(err, class) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.Newf(errs.ErrMalformed, "%s is cut off; copy it again", name)
	}
	return errs.Newf(errs.ErrMalformed, "%s is damaged: %w", name, err)
}

// Limited returns f's content, and fails past MaxFile: at once, if f's size is declared.
func (f File) Limited() io.Reader {
	return &limited{Reader: f.Reader, limit: MaxFile, over: f.Size > MaxFile}
}

// limited fails, where io.LimitReader would pretend that the data ends.
type limited struct {
	io.Reader
	limit, read int64
	over        bool
}

func (l *limited) Read(p []byte) (int, error) {
	if l.over {
		return 0, tooLarge(l.limit)
	}
	n, err := l.Reader.Read(p)
	l.read += int64(n)
	l.over = l.read > l.limit
	if l.over {
		return 0, tooLarge(l.limit)
	}
	return n, err
}

func tooLarge(limit int64) error {
	return errs.Newf(errs.ErrLimit, "it unpacks to more than %d MiB", limit>>20)
}

// Cancelable returns a reader that fails once ctx is done.
func Cancelable(ctx context.Context, r io.Reader) io.Reader { return cancelable{ctx, r} }

type cancelable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
