package kube

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// maxYAML bounds one document or item of a list. The API server stores no object of over 1.5 MiB.
const maxYAML = 16 << 20

var errLargeYAML = errs.Newf(errs.ErrLimit,
	"a Kubernetes object is more than %d MiB of YAML; save the objects as JSON", maxYAML>>20)

// These tag the documents that an itemSplitter makes: an item, and what follows a list's items.
const itemTag, restTag = "!item", "!rest"

// An itemSplitter makes each item of a list a document of its own, since the
// YAML decoder holds a document whole, in over 20 times its size. Anchors outlast a document there.
type itemSplitter struct {
	lines *bufio.Scanner
	out   bytes.Buffer
	size  int // of the present document
	// afterKey is set between the key "items" and its value.
	afterKey bool
	// dash is how items begin, with their indentation. It is nil outside a list.
	dash []byte
	// err is kept here, since the decoder passes on only its text.
	err error
}

func newItemSplitter(r io.Reader) *itemSplitter {
	s := &itemSplitter{lines: bufio.NewScanner(r)}
	s.lines.Buffer(nil, maxYAML)
	return s
}

func (s *itemSplitter) Read(p []byte) (int, error) {
	for s.out.Len() < len(p) && s.err == nil && s.lines.Scan() {
		s.add(s.lines.Bytes())
	}
	if err := s.lines.Err(); err != nil {
		s.err = err
	}
	if errors.Is(s.err, bufio.ErrTooLong) {
		s.err = errLargeYAML
	}
	if s.err != nil {
		return 0, s.err
	}
	return s.out.Read(p)
}

var firstDash = regexp.MustCompile(`^ *-`)

func (s *itemSplitter) add(line []byte) {
	// startsWith reports whether the line has a mark, and then nothing or a space.
	startsWith := func(mark []byte) bool {
		rest, ok := bytes.CutPrefix(line, mark)
		return ok && mark != nil && len(bytes.TrimSpace(rest[:min(len(rest), 1)])) == 0
	}
	text := bytes.TrimSpace(line)
	isContent := len(text) > 0 && text[0] != '#'
	if s.afterKey && isContent {
		s.afterKey, s.dash = false, bytes.Clone(firstDash.Find(line))
		if !startsWith(s.dash) {
			s.dash = nil
		}
	}
	switch {
	case !isContent:
	case startsWith(s.dash):
		s.begin(itemTag)
	case line[0] == ' ', line[0] == '\t':
	case startsWith([]byte("---")), startsWith([]byte("...")):
		s.dash, s.size = nil, 0
	case s.dash != nil:
		s.dash = nil
		s.begin(restTag)
	default:
		s.afterKey = string(text) == "items:"
	}
	s.size += len(line) + 1
	if s.size > maxYAML {
		s.err = errLargeYAML
	}
	s.out.Write(line)
	s.out.WriteByte('\n')
}

func (s *itemSplitter) begin(tag string) {
	s.out.WriteString("--- " + tag + "\n")
	s.size = 0
}
