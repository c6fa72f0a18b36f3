package errs

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClassStaysOutOfTheMessage(t *testing.T) {
	err := Newf(ErrLimit, "too long: %w", io.ErrShortBuffer)
	require.EqualError(t, err, "too long: short buffer")
	assert.ErrorIs(t, err, ErrLimit)
	assert.ErrorIs(t, err, io.ErrShortBuffer)
}

func TestSocketNamesTheLikelyFix(t *testing.T) {
	for cause, says := range map[error]string{
		syscall.EACCES:         "run as root or as the user that ovsdb-server runs as",
		syscall.ENOENT:         "that ovsdb-server is running",
		syscall.ECONNREFUSED:   "that ovsdb-server is running",
		syscall.EPIPE:          "closed before the reply ended",
		io.EOF:                 "closed before the reply ended",
		os.ErrDeadlineExceeded: "no answer within",
		errors.New("odd"):      "odd; check the address and the log",
	} {
		err := Socket(t.Context(), "ovsdb-server", NewMeter(), cause)
		require.ErrorIs(t, err, ErrUnavailable)
		assert.ErrorContains(t, err, says)
	}
	known := Newf(ErrWrongSource, "another database")
	assert.Equal(t, known, Socket(t.Context(), "ovsdb-server", NewMeter(), known))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, context.Canceled, Socket(ctx, "ovsdb-server", NewMeter(), io.EOF))
}

func TestASourceThatWasAskedTooLateIsNotBlamed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), -time.Second)
	defer cancel()
	assert.ErrorContains(t, NewMeter().Timeout(ctx, "the node"), "the time was up before the node was asked")
}

func TestTimeoutTellsSlowFromStuck(t *testing.T) {
	for says, c := range map[string]struct {
		bytes int
		at    time.Duration
	}{
		"no answer within 30s":                                {},
		"12 B came, and then nothing for 29s":                 {12, time.Second},
		"1.5 KiB came, and then nothing for 10s":              {1536, 20 * time.Second},
		"3.0 MiB came in 30s, and the node was still sending": {3 << 20, 28 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			received := NewMeter()
			time.Sleep(c.at)
			_, err := received.Write(make([]byte, c.bytes))
			require.NoError(t, err)
			time.Sleep(time.Minute) // noticing the deadline late changes nothing
			err = received.Timeout(ctx, "the node")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, err, says)
		})
	}
}
