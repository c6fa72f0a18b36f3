package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
)

const version15 = 6

// Message types.
const (
	typeHello            = 0
	typeError            = 1
	typeEchoRequest      = 2
	typeEchoReply        = 3
	typeMultipartRequest = 18
	typeMultipartReply   = 19
	typeBarrierRequest   = 20
	typeBarrierReply     = 21
)

// Multipart types.
const (
	multipartSwitch     = 0
	multipartFlows      = 1
	multipartTables     = 3
	multipartGroupStats = 6
	multipartGroups     = 7
	multipartMonitor    = 16
)

const (
	headerSize    = 8
	multipartSize = 16
	wrap          = 1 << 16
	// maxMessage is room for a group of about 150,000 backends.
	maxMessage = 16 << 20
)

// A message is at least a header; a multipart reply is at least multipartSize.
type message []byte

func (m message) kind() uint8       { return m[1] }
func (m message) xid() uint32       { return binary.BigEndian.Uint32(m[4:]) }
func (m message) multipart() uint16 { return binary.BigEndian.Uint16(m[8:]) }
func (m message) hasMore() bool     { return m[11]&1 != 0 }
func (m message) entries() []byte   { return m[multipartSize:] }
func (m message) oversized() bool   { return len(m) >= wrap }

func appendMessage(to []byte, kind uint8, xid uint32, body []byte) []byte {
	to = append(to, version15, kind)
	to = binary.BigEndian.AppendUint16(to, uint16(headerSize+len(body)))
	to = binary.BigEndian.AppendUint32(to, xid)
	return append(to, body...)
}

// A framer cuts a stream into messages.
type framer struct {
	in  *bufio.Reader
	buf []byte
}

func newFramer(r io.Reader) *framer { return &framer{in: bufio.NewReaderSize(r, 256<<10)} }

// next returns a message that is valid until the following call.
func (f *framer) next() (message, error) {
	f.buf = f.buf[:0]
	if err := f.read(headerSize); err != nil {
		return nil, err
	}
	length := int(binary.BigEndian.Uint16(f.buf[2:]))
	multipart := message(f.buf).kind() == typeMultipartReply
	switch {
	case multipart && length < multipartSize:
		length += wrap
	case length < headerSize:
		return nil, malformed("header")
	}
	if err := f.read(length - headerSize); err != nil {
		return nil, noEOF(err)
	}
	if !multipart {
		return f.buf, nil
	}
	if kind := message(f.buf).multipart(); kind == multipartGroups || kind == multipartGroupStats {
		return f.unwrap()
	}
	return f.buf, nil
}

// unwrap finds the true end of a reply about groups. Open vSwitch sends a
// group of over 64 KiB whole, in one message whose length has wrapped, so the
// end is the first candidate that another header follows. On a socket, a
// barrier after the requests makes sure that one does.
func (f *framer) unwrap() (message, error) {
	for {
		following, err := f.in.Peek(headerSize)
		switch {
		case len(following) == 0 && errors.Is(err, io.EOF):
			return f.buf, nil
		case err != nil:
			return nil, noEOF(err)
		case message(following).canFollow(f.buf):
			return f.buf, nil
		case len(f.buf) > maxMessage:
			return nil, errs.Newf(errs.ErrLimit, "a group is larger than %d MiB", maxMessage>>20)
		}
		if err := f.read(wrap); err != nil {
			return nil, noEOF(err)
		}
	}
}

func (m message) canFollow(previous message) bool {
	switch m.kind() {
	case typeEchoRequest:
		return m[0] == version15 && m.xid() == 0
	case typeMultipartReply, typeBarrierReply, typeError:
		return m[0] == version15 && m.xid()-previous.xid() <= 1
	}
	return false
}

func (f *framer) read(n int) error {
	start := len(f.buf)
	f.buf = slices.Grow(f.buf, n)[:start+n]
	_, err := io.ReadFull(f.in, f.buf[start:])
	return err
}

func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
