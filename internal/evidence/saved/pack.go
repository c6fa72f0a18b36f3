package saved

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/ovnverify/ovnverify/internal/evidence/part"
)

// A capture's manifest comes first, and needs the checksum of every file. So each file is compressed
// by itself, as soon as it is known, and the pieces are joined afterwards into one gzip stream.

// A piece is a stretch of a deflate stream that refers to nothing before it, and ends on a byte.
type piece struct {
	deflated blocks
	// These describe what was compressed.
	size   int64
	crc    uint32
	sha256 string
}

// blocks keep what is written without ever copying it again.
type blocks [][]byte

func (b *blocks) Write(p []byte) (int, error) {
	*b = append(*b, bytes.Clone(p))
	return len(p), nil
}

// A tally is a piece in the making.
type tally struct {
	ctx context.Context
	*piece
}

func (t tally) Write(p []byte) (int, error) {
	t.size, t.crc = t.size+int64(len(p)), crc32.Update(t.crc, crc32.IEEETable, p)
	return len(p), t.ctx.Err()
}

// pack compresses what write writes.
func pack(ctx context.Context, write part.Writer) (*piece, error) {
	const chunk, level = 64 << 10, 2
	p, sum := &piece{}, sha256.New()
	out := bufio.NewWriterSize(&p.deflated, chunk) // flate writes a few hundred bytes at a time
	compressor, _ := flate.NewWriter(out, level)   // the level is valid
	in := bufio.NewWriterSize(io.MultiWriter(tally{ctx, p}, sum, compressor), chunk)
	err := write(in)
	for _, flush := range []func() error{in.Flush, compressor.Flush, out.Flush} {
		if err == nil {
			err = flush()
		}
	}
	p.sha256 = hex.EncodeToString(sum.Sum(nil))
	return p, err
}

// stored returns a piece that has at most 64 KiB of text as it is, which spares a compressor's megabyte.
func stored(text []byte, isLast bool) *piece {
	header := []byte{0}
	if isLast {
		header[0] = 1
	}
	header = binary.LittleEndian.AppendUint16(header, uint16(len(text)))
	header = binary.LittleEndian.AppendUint16(header, ^uint16(len(text)))
	return &piece{deflated: blocks{header, text}, size: int64(len(text)), crc: crc32.ChecksumIEEE(text)}
}

const tarBlock = 512

// An archiveWriter joins pieces into a gzipped tar archive.
type archiveWriter struct {
	out io.Writer
	// crc and size are of the tar archive so far.
	crc  uint32
	size int64
}

// writeArchive puts the header and the trailer of RFC 1952 around the files that fill adds.
func writeArchive(w io.Writer, fill func(*archiveWriter) error) error {
	const unknownSystem = 255
	if _, err := w.Write([]byte{0x1f, 0x8b, 8, 9: unknownSystem}); err != nil {
		return err
	}
	a := &archiveWriter{out: w}
	if err := fill(a); err != nil {
		return err
	}
	if err := a.write(stored(make([]byte, a.padding()+2*tarBlock), true)); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, []uint32{a.crc, uint32(a.size)})
}

func (a *archiveWriter) padding() int64 { return -a.size & (tarBlock - 1) }

func (a *archiveWriter) add(name string, modified time.Time, content *piece) error {
	before := bytes.NewBuffer(make([]byte, a.padding()))
	header := &tar.Header{Name: name, Mode: 0o600, Size: content.size, ModTime: modified}
	if err := tar.NewWriter(before).WriteHeader(header); err != nil {
		return err
	}
	if err := a.write(stored(before.Bytes(), false)); err != nil {
		return err
	}
	return a.write(content)
}

func (a *archiveWriter) write(p *piece) error {
	a.crc, a.size = joinCRC(a.crc, p.crc, p.size), a.size+p.size
	for _, block := range p.deflated {
		if _, err := a.out.Write(block); err != nil {
			return err
		}
	}
	return nil
}

// joinCRC returns the checksum of two texts from that of each: the first's moves on as it would over zeros.
func joinCRC(first, second uint32, secondSize int64) uint32 {
	zeros := make([]byte, min(secondSize, 64<<10))
	first = ^first // Update inverts before and after
	for left := secondSize; left > 0; left -= int64(len(zeros)) {
		first = crc32.Update(first, crc32.IEEETable, zeros[:min(left, int64(len(zeros)))])
	}
	return ^first ^ second
}
