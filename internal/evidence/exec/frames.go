package exec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
)

var (
	// errCallFailed is for a call that failed as a whole, and so says nothing of the tools in it.
	errCallFailed = errors.New("the call failed")
	// errCut is for a call that succeeded, though some of its output never came.
	errCut = errors.New("some of its output was lost on its way from the node")
)

// frames divides what [script] prints among its commands. Its reader must repeat its last error, as a pipe does.
type frames struct {
	in   *bufio.Reader
	mark []byte
}

func newFrames(r io.Reader, mark string) *frames {
	return &frames{in: bufio.NewReaderSize(r, 32<<10), mark: []byte(mark)}
}

// begin passes over a login banner.
func (f *frames) begin() error { return f.copyToMark(io.Discard) }

// next copies the output of the command that has this number, and returns its failure.
// After an error, what follows cannot be told apart.
func (f *frames) next(number int, w io.Writer) (failure, err error) {
	for _, lineBreak := range []byte("\r\n") { // after the last mark
		if next, _ := f.in.Peek(1); len(next) > 0 && next[0] == lineBreak {
			_, _ = f.in.Discard(1) // it is there
		}
	}
	if err := f.copyToMark(w); err != nil {
		return nil, err
	}
	var trailer ends
	if err := f.copyToMark(&trailer); err != nil {
		return nil, err
	}
	fields := strings.SplitN(string(trailer.head), " ", 3)
	switch {
	case len(fields) < 3 || fields[0] != strconv.Itoa(number):
		return nil, errCut
	case fields[1] == "0":
		return nil, nil
	}
	said := trailer.tail.kept
	if len(said) == trailer.size {
		said = said[len(fields[0])+len(fields[1])+2:]
	}
	return withStderr(fmt.Errorf("exit status %s", fields[1]), said), nil
}

// copyToMark reads the next mark, and copies what comes before it as it arrives.
func (f *frames) copyToMark(w io.Writer) error {
	for need := 1; ; {
		_, err := f.in.Peek(need)
		window, _ := f.in.Peek(f.in.Buffered())
		text, _, found := bytes.Cut(window, f.mark)
		// The end may be the start of a mark.
		if start := bytes.LastIndexByte(window, f.mark[0]); !found && start >= 0 {
			if bytes.HasPrefix(f.mark, window[start:]) {
				text = window[:start]
			}
		}
		if len(text) > 0 {
			if _, err := w.Write(text); err != nil {
				return err
			}
		}
		need = len(window) - len(text) + 1
		_, _ = f.in.Discard(len(text)) // it is there
		switch {
		case found:
			_, err := f.in.Discard(len(f.mark))
			return err
		case errors.Is(err, io.EOF):
			return errCut
		case err != nil:
			return errs.Newf(errCallFailed, "%w", err)
		}
	}
}

// ends keeps both of what is written to it.
type ends struct {
	head []byte
	tail tail
	size int
}

func (e *ends) Write(p []byte) (int, error) {
	const most = 32
	e.head = append(e.head, p[:min(len(p), most-len(e.head))]...)
	e.size += len(p)
	return e.tail.Write(p)
}
