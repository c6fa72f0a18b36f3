package ovsdb

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A database file is a series of records, each a line "OVSDB JSON length
// checksum" (CLUSTER in a raft log) and that many bytes of JSON.
const (
	standaloneMagic = "OVSDB JSON "
	clusterMagic    = "OVSDB CLUSTER "

	// MaxRecord bounds one record, and one reply of ovsdb-client.
	MaxRecord = 512 << 20
)

var errTorn = errors.New("the file ends in the middle of a record")

// IsFile reports whether head starts a database file.
func IsFile(head []byte) bool {
	return bytes.HasPrefix(head, []byte(standaloneMagic)) || bytes.HasPrefix(head, []byte(clusterMagic))
}

var (
	recordHeader = regexp.MustCompile(`\nOVSDB (JSON|CLUSTER) \d+ [0-9a-f]{40} *\r?\n`)
	// partOfRecord is what ordinary text lacks: a header, or a row's UUID as a key.
	partOfRecord = regexp.MustCompile(`OVSDB (JSON|CLUSTER) \d|"[0-9a-f-]{36}":[{n]|"_date":`)
)

// HasRecord reports whether a record of a database file begins within text.
func HasRecord(text []byte) bool { return recordHeader.Match(text) }

type recordReader struct {
	in        *bufio.Reader
	sum       hash.Hash
	text      []byte
	count     int
	clustered bool
	// dumpFollows is set if the text after the last record has flows or groups.
	dumpFollows bool
}

// newRecordReader undoes what "kubectl exec -t" and PowerShell do to a file
// that passes through them. The checksums show whether that was all.
func newRecordReader(r io.Reader) *recordReader {
	return &recordReader{in: bufio.NewReaderSize(savedtext.Decode(r), 64<<10), sum: sha1.New()}
}

// next returns io.EOF after the last record, or errTorn if that is incomplete.
// A standalone file's record lasts only until the next call.
func (r *recordReader) next() ([]byte, error) {
	r.count++
	header, err := r.header()
	if err != nil {
		return nil, err
	}
	words := strings.Fields(header)
	if len(words) != 4 {
		return nil, r.damaged("it has no header; copy the file again")
	}
	r.clustered = words[1] == "CLUSTER"
	length, err := strconv.ParseUint(words[2], 10, 63)
	if err != nil {
		return nil, r.damaged("its length is not a number; copy the file again")
	}
	if length > MaxRecord {
		return nil, errs.Newf(errs.ErrLimit, "record %d is larger than %d MiB", r.count, MaxRecord>>20)
	}
	return r.body(int64(length), words[3])
}

// header returns the next record's first line. Ordinary text, such as a prompt,
// may stand before the first record and after the last.
func (r *recordReader) header() (string, error) {
	sawText := false
	for {
		line, err := r.in.ReadSlice('\n')
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
		blank := len(bytes.TrimSpace(line)) == 0
		switch {
		case blank:
		case IsFile(line) && bytes.Contains(line, []byte("\r{")):
			return "", errs.Newf(errs.ErrMalformed,
				"the file's lines end in CR alone; convert them to LF, or use the original file")
		case atEnd && startsHeader(line), r.count > 1 && line[0] == 0: // a crash can leave zeros
			return "", errTorn
		case IsFile(line) && r.count == 1, IsFile(line) && !sawText:
			return string(line), nil
		case r.count > 1 && partOfRecord.Match(line):
			return "", r.damaged("it has no header, or other text comes before it; copy the file again")
		default:
			sawText = true
			if r.count > 1 && bytes.Contains(line, []byte("actions=")) {
				r.dumpFollows = true
			}
		}
		if atEnd && r.count == 1 && sawText {
			return "", errs.Newf(errs.ErrWrongSource, "not an OVSDB database file")
		} else if atEnd {
			return "", io.EOF
		}
	}
}

func startsHeader(line []byte) bool {
	return IsFile(line) || strings.HasPrefix(standaloneMagic, string(line)) ||
		strings.HasPrefix(clusterMagic, string(line))
}

func (r *recordReader) body(length int64, checksum string) ([]byte, error) {
	const trusted = 64 << 20 // beyond this, memory follows the data and not the header's claim
	if r.clustered {
		r.text = nil
	}
	r.text = slices.Grow(r.text[:0], int(min(length, trusted)))
	// The length counts a line break, which may have been respelled or dropped.
	r.sum.Reset()
	var err error
	for left := int(length) - 1; left > 0 && err == nil; left = int(length) - 1 - len(r.text) {
		var part []byte
		part, err = r.in.Peek(min(left, r.in.Size()))
		r.text = append(r.text, part...)
		r.sum.Write(part)
		_, _ = r.in.Discard(len(part)) // it is in the buffer
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r.sum.Write([]byte{'\n'})
	if err != nil || hex.EncodeToString(r.sum.Sum(nil)) != checksum {
		return nil, r.mismatch(string(r.text))
	}
	return r.text, nil
}

// mismatch says why a record that begins with text does not fit its header.
func (r *recordReader) mismatch(text string) error {
	// A record is one line, however long a rewrite has made it.
	rest := bufio.NewReader(io.LimitReader(r.in, int64(len(text))+1<<10))
	line, _, ended := strings.Cut(text, "\n")
	if !ended {
		end, _ := rest.ReadString('\n') // an error leaves the line cut
		line += end
	}
	if json.Valid([]byte(line)) {
		return errs.Newf(errs.ErrMalformed, "record %d is whole, but its checksum is wrong: its text was rewritten, "+
			`as "sos report --clean" does to addresses; use the original file, or a report made without --clean`,
			r.count)
	}
	after, _ := io.ReadAll(rest) // the same
	if len(bytes.TrimSpace(after)) == 0 && !HasRecord([]byte(text)) {
		return errTorn
	}
	return r.damaged("its checksum is wrong; the file was edited or damaged, so copy it again")
}

func (r *recordReader) damaged(why string) error {
	return errs.Newf(errs.ErrMalformed, "record %d is damaged: %s", r.count, why)
}

func writeRecord(w io.Writer, body []byte) error {
	body = append(body, '\n')
	if _, err := fmt.Fprintf(w, "%s%d %x\n", standaloneMagic, len(body), sha1.Sum(body)); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}
