// Package errs holds the error classes that the root package exports, so that
// every reader can use them without importing it.
package errs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// The classes are documented where the root package exports them.
var (
	ErrUnavailable = errors.New("source unavailable")
	ErrWrongSource = errors.New("wrong source")
	ErrMalformed   = errors.New("malformed data")
	ErrLimit       = errors.New("limit exceeded")
	ErrAmbiguous   = errors.New("ambiguous evidence")
	ErrNoMatch     = errors.New("nothing matches")
	// ErrMistake is for a caller's own, which no second try can cure. It is not exported further.
	ErrMistake = errors.New("mistake")
	// ErrBridge marks, beside its class, a failure to read a live bridge. It is not exported further.
	ErrBridge = errors.New("bridge")
)

type classified struct {
	error
	class error
}

func (e classified) Unwrap() []error { return []error{e.error, e.class} }

// Newf is fmt.Errorf for an error that also matches class, whose own text
// stays out of the message.
func Newf(class error, format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), class}
}

// Socket adds the likely fix to the failure of a conversation with daemon.
func Socket(ctx context.Context, daemon string, received *Meter, err error) error {
	var errno syscall.Errno
	errors.As(err, &errno)
	switch {
	case errors.As(err, new(classified)):
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil, errors.Is(err, os.ErrDeadlineExceeded):
		return received.Timeout(ctx, daemon)
	case errors.Is(err, fs.ErrPermission):
		return Newf(ErrUnavailable, "%w; run as root or as the user that %s runs as", errno, daemon)
	case errors.Is(err, fs.ErrNotExist), errno == syscall.ECONNREFUSED:
		return Newf(ErrUnavailable, "%w; check the address and that %s is running", errno, daemon)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errno == syscall.ECONNRESET, errno == syscall.EPIPE:
		return Newf(ErrUnavailable, "connection closed before the reply ended; see the log of %s and try again", daemon)
	}
	return Newf(ErrUnavailable, "%w; check the address and the log of %s", err, daemon)
}
