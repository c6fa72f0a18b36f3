// Package savedtext reads text as people save it: from a terminal, an editor,
// a mail or PowerShell.
package savedtext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// MaxLine is room for a group of about 90,000 backends.
const MaxLine = 16 << 20

// Decode returns r as UTF-8. It follows a byte order mark, and drops it.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// escapes matches a terminal's colours and window titles.
var escapes = regexp.MustCompile("\x1b(\\[[0-9;?]*[A-Za-z]|\\][^\a\x1b]*(\a|\x1b\\\\)|[()][A-Z])")

// invisible are what editors and web pages put in place of plain spaces.
var invisible = strings.NewReplacer("\t", " ", "\u00a0", " ", "\ufeff", "", "\u200b", "")

// A Line is one that is not blank, cleaned of decoration.
type Line struct {
	Text   string
	Number int
	// Ended is set if a line break follows it, so that it was not cut.
	Ended bool
}

// EachLine visits r's lines until visit fails.
func EachLine(r io.Reader, visit func(Line) error) error {
	var l Line
	scanner := bufio.NewScanner(Decode(r))
	scanner.Buffer(make([]byte, 64<<10), MaxLine)
	searched := 0 // of a long line, which would otherwise be searched again at each read
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end, next := lineBreak(data, searched)
		l.Ended = end >= 0
		switch {
		case l.Ended:
			searched = 0
			return next, data[:end], nil
		case atEOF && len(data) > 0:
			searched = 0
			return len(data), data, nil
		}
		searched = max(len(data)-1, 0)
		return 0, nil, nil
	})
	for scanner.Scan() {
		l.Number++
		l.Text = clean(scanner.Text())
		if l.Text == "" {
			continue
		}
		if err := visit(l); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return errs.Newf(errs.ErrLimit, "line %d is longer than %d MiB", l.Number+1, MaxLine>>20)
	}
	return scanner.Err()
}

// lineBreak finds the first LF, CRLF or CR at or after from. end is -1 if there is none.
func lineBreak(data []byte, from int) (end, next int) {
	end = len(data)
	if lf := bytes.IndexByte(data[from:], '\n'); lf >= 0 {
		end = from + lf
	}
	if cr := bytes.IndexByte(data[from:end], '\r'); cr >= 0 && from+cr < end-1 {
		end = from + cr
	}
	if end == len(data) {
		return -1, 0
	}
	return end, end + 1
}

// EachText is EachLine for a visitor that needs only the text, and cannot fail.
func EachText(r io.Reader, visit func(text string)) error {
	return EachLine(r, func(l Line) error {
		visit(l.Text)
		return nil
	})
}

// DecodeHead is Decode for the start of a file, which may end within a character.
func DecodeHead(head []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head) // what came before an error is enough
	return decoded
}

func clean(text string) string {
	for i := range len(text) {
		if c := text[i]; c == '\x1b' || c == '\t' || c >= 0x80 {
			text = invisible.Replace(escapes.ReplaceAllString(text, ""))
			break
		}
	}
	return strings.TrimRight(strings.TrimLeft(text, " >"), " \r") // ">" quotes a mail or a comment
}
