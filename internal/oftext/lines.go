package oftext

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

// decoded returns r as UTF-8, without a byte order mark.
func decoded(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	head, _ := in.Peek(4) // an error comes again on the first read
	fallback := transform.Transformer(transform.Nop)
	switch {
	case len(head) < 4:
	case head[0] != 0 && head[1] == 0 && head[3] == 0:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case head[0] == 0 && head[1] != 0 && head[2] == 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(in, unicode.BOMOverride(fallback))
}

// escapes matches a terminal's colours and window titles.
var escapes = regexp.MustCompile("\x1b(\\[[0-9;?]*[A-Za-z]|\\][^\a\x1b]*(\a|\x1b\\\\)|[()][A-Z])")

// invisible are what editors and web pages put in place of plain spaces.
var invisible = strings.NewReplacer("\t", " ", "\u00a0", " ", "\ufeff", "", "\u200b", "")

// A line is one that is not blank, cleaned of decoration.
type line struct {
	text   string
	number int
	ended  bool // by a line break, and so not by a cut
}

// EachLine visits the lines of any saved text, cleaned as a dump's are.
func EachLine(r io.Reader, visit func(text string)) error {
	return eachLine(r, func(l line) error {
		visit(l.text)
		return nil
	})
}

func eachLine(r io.Reader, visit func(line) error) error {
	var l line
	scanner := bufio.NewScanner(decoded(r))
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
		if l.ended = next <= len(data); l.ended {
			return next, data[:end], nil
		} else if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for scanner.Scan() {
		l.number++
		if l.text = clean(scanner.Text()); l.text == "" {
			continue
		}
		if err := visit(l); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return errs.Newf(errs.ErrLimit, "line %d is longer than %d MiB", l.number+1, MaxLine>>20)
	}
	return scanner.Err()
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

type lineKind uint8

const (
	otherLine lineKind = iota
	commandLine
	flowHeader
	groupHeader
	flowLine
	groupLine
	decodeErrorLine
)

func classify(text string) lineKind {
	switch {
	case strings.HasPrefix(text, "cookie="):
		return flowLine
	case strings.HasPrefix(text, "group_id="):
		if strings.Contains(text, ",duration=") {
			return otherLine // statistics
		}
		return groupLine
	case strings.Contains(text, "ofctl "), strings.Contains(text, " dump-"):
		return commandLine
	case strings.Contains(text, "ST_FLOW reply"):
		return flowHeader
	case strings.Contains(text, "ST_GROUP_DESC reply"):
		return groupHeader
	case strings.Contains(text, "decode error"):
		return decodeErrorLine
	case strings.Contains(text, "bucket="), strings.Contains(text, "nat(dst=") && !strings.Contains(text, "priority="):
		return otherLine // the end of a group whose start was cut off
	case strings.Contains(text, "actions="), strings.HasPrefix(text, "table="):
		return flowLine
	}
	return otherLine
}
