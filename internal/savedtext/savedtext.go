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
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			end = len(data)
		}
		next := end + 1
		if cr := bytes.IndexByte(data[:end], '\r'); cr >= 0 && cr < end-1 {
			end, next = cr, cr+1
		}
		l.Ended = next <= len(data)
		if l.Ended {
			return next, data[:end], nil
		} else if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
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
