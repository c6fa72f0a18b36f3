package ovsdb

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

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

var recordHeader = regexp.MustCompile(`\nOVSDB (JSON|CLUSTER) \d+ [0-9a-f]{40}\r?\n`)

// HasRecord reports whether a record of a database file begins within text.
func HasRecord(text []byte) bool { return recordHeader.Match(text) }

type recordReader struct {
	in        *bufio.Reader
	count     int
	clustered bool
}

// newRecordReader undoes what "kubectl exec -t" and PowerShell do to a file
// that passes through them. The checksums show whether that was all.
func newRecordReader(r io.Reader) *recordReader {
	return &recordReader{in: bufio.NewReaderSize(savedtext.Decode(r), 64<<10)}
}

// next returns io.EOF after the last record, or errTorn if that is incomplete.
func (r *recordReader) next() (gjson.Result, error) {
	r.count++
	header, err := r.in.ReadSlice('\n')
	for err == nil && len(bytes.TrimSpace(header)) == 0 {
		header, err = r.in.ReadSlice('\n')
	}
	switch {
	case errors.Is(err, io.EOF) && len(bytes.TrimSpace(header)) == 0:
		return gjson.Result{}, io.EOF
	case r.count == 1 && !IsFile(header):
		return gjson.Result{}, errs.Newf(errs.ErrWrongSource, "not an OVSDB database file")
	case errors.Is(err, io.EOF):
		return gjson.Result{}, errTorn
	case err != nil && !errors.Is(err, bufio.ErrBufferFull):
		return gjson.Result{}, err
	}
	words := strings.Fields(string(header))
	if !IsFile(header) || len(words) != 4 {
		return gjson.Result{}, r.damaged("it has no header; copy the file again")
	}
	r.clustered = words[1] == "CLUSTER"
	length, err := strconv.ParseUint(words[2], 10, 63)
	if err != nil {
		return gjson.Result{}, r.damaged("its length is not a number; copy the file again")
	}
	if length > MaxRecord {
		return gjson.Result{}, errs.Newf(errs.ErrLimit, "record %d is larger than %d MiB", r.count, MaxRecord>>20)
	}
	return r.body(int64(length), words[3])
}

func (r *recordReader) body(length int64, checksum string) (gjson.Result, error) {
	const trusted = 64 << 20 // beyond this, memory follows the data and not the header's claim
	var text strings.Builder
	text.Grow(int(min(length, trusted)))
	sum := sha1.New()
	// The length counts a line break, which may have been respelled or dropped.
	if _, err := io.CopyN(io.MultiWriter(&text, sum), r.in, length-1); errors.Is(err, io.EOF) {
		return gjson.Result{}, errTorn
	} else if err != nil {
		return gjson.Result{}, err
	}
	sum.Write([]byte{'\n'})
	if hex.EncodeToString(sum.Sum(nil)) != checksum {
		if _, err := r.in.Peek(len("\r\n") + 1); errors.Is(err, io.EOF) {
			return gjson.Result{}, errTorn
		}
		return gjson.Result{}, r.damaged("its checksum is wrong; the file was edited or damaged, so copy it again")
	}
	return gjson.Parse(text.String()), nil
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
