package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// A process that the program left behind, such as ssh's connection master, may
// hold its pipes open for good. They are given up after this long in silence.
const (
	quietPolls   = 5
	pollInterval = 200 * time.Millisecond
)

// A Func runs a program, here or on a node.
type Func func(ctx context.Context, argv []string, stdout io.Writer) error

// Stream hands a program's output to consume as it arrives. The error for a timeout names the peer.
func (f Func) Stream(
	parent context.Context, timeout time.Duration, peer string, consume func(io.Reader) error, argv []string,
) error {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	r, w := io.Pipe()
	defer r.Close()
	// Closing the pipe, and not waiting, copes with a Func that ignores ctx.
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	ended := make(chan error, 1)
	go func() {
		err := f(ctx, argv, w)
		ended <- err
		w.CloseWithError(err)
	}()
	received := errs.NewMeter()
	err := consume(io.TeeReader(r, received))
	select {
	case failure := <-ended: // it says more than the output that it cut short
		err = cmp.Or(failure, err)
	default:
	}
	switch {
	case err != nil && parent.Err() != nil:
		return parent.Err()
	case err != nil && ctx.Err() != nil:
		return received.Timeout(ctx, peer)
	}
	return err
}

// Command returns a Func that runs prefix followed by the program, with no
// shell between. Extra variables, as "NAME=value", are added to its environment.
func Command(prefix []string, env ...string) Func {
	return func(ctx context.Context, argv []string, stdout io.Writer) error {
		all := slices.Concat(prefix, argv)
		cmd := exec.CommandContext(ctx, all[0], all[1:]...)
		stderr := &tail{}
		cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), stderr
		return withStderr(run(ctx, cmd, stdout), stderr.kept)
	}
}

func withStderr(err error, stderr []byte) error {
	if said := strings.TrimSpace(string(stderr)); err != nil && said != "" {
		return fmt.Errorf("%w: %s", err, strings.ReplaceAll(said, "\n", "; "))
	}
	return err
}

// run reads the standard output itself. os/exec would give up on it WaitDelay
// after the exit, even where the time went on our own slowness to read.
func run(ctx context.Context, cmd *exec.Cmd, stdout io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	defer context.AfterFunc(ctx, func() { r.Close() })()
	cmd.Stdout, cmd.WaitDelay = w, quietPolls*pollInterval
	err = cmd.Start()
	w.Close()
	if err != nil {
		return err
	}
	var waitErr error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		waitErr = cmd.Wait()
	}()
	_, copyErr := io.Copy(stdout, outputPipe{r, exited})
	r.Close() // a program that is still writing must not wait for us
	<-exited
	if errors.Is(waitErr, exec.ErrWaitDelay) {
		waitErr = nil // it succeeded, and only its standard error was left open
	}
	if copyErr != nil {
		return cmp.Or(ctx.Err(), copyErr)
	}
	return waitErr
}

// An outputPipe ends when it is closed, or is found empty several times over
// after the program has exited. Polls are counted, and not time, which also
// passes while this process is not scheduled.
type outputPipe struct {
	file   *os.File
	exited <-chan struct{}
}

func (p outputPipe) Read(buffer []byte) (int, error) {
	for quiet := 0; quiet < quietPolls; {
		_ = p.file.SetReadDeadline(time.Now().Add(pollInterval)) // without one, the read waits for the close
		n, err := p.file.Read(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		select {
		case <-p.exited:
			quiet++
		default:
		}
	}
	return 0, io.EOF
}

// A tail keeps the end of what is written to it, where tools put their verdict.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const most = 400
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-most):]
	return len(p), nil
}
