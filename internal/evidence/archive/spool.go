package archive

import (
	"fmt"
	"io"
	"os"

	"github.com/ovnverify/ovnverify/internal/errs"
)

const (
	blockSize = 256 << 10
	// inMemory holds the evidence of a small node, which then touches no disk.
	inMemory = 4 << 20
)

var errSpool = fmt.Errorf("spool: %w", errs.ErrUnavailable)

// A Spool keeps what a stream gives only once: a little in memory, and
// more in a temporary file that has no name. The zero value is empty.
// Once the last Add has returned, goroutines may share what it holds.
type Spool struct {
	blocks [][]byte
	file   *os.File // takes the place of the blocks
	size   int64
}

// Add copies r to its end.
func (s *Spool) Add(r io.Reader) (*io.SectionReader, error) {
	start := s.size
	if _, err := io.Copy(s, r); err != nil {
		return nil, err
	}
	return io.NewSectionReader(s, start, s.size-start), nil
}

// Drop gives up the room of what was added last.
func (s *Spool) Drop(last *io.SectionReader) { s.size -= last.Size() }

// Close frees the temporary file sooner than the garbage collector would.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s *Spool) blocksSize() int64 { return int64(len(s.blocks)) * blockSize }

// Write appends p.
func (s *Spool) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := 0
		switch {
		case s.size < s.blocksSize():
			n = copy(s.blocks[s.size/blockSize][s.size%blockSize:], p[written:])
		case s.file != nil:
			n, err = s.file.WriteAt(p[written:], s.size)
		default:
			err = s.grow()
		}
		written += n
		s.size += int64(n)
	}
	if err != nil {
		return written, errs.Newf(errSpool, "keep it in a temporary file: %w; set TMPDIR to a folder with room", err)
	}
	return written, nil
}

func (s *Spool) grow() error {
	if s.size >= inMemory {
		f, err := os.CreateTemp("", "ovnverify-")
		if err == nil {
			return s.moveTo(f)
		}
		// A container may have nowhere to write, and must still read a large capture.
		if s.size >= MaxFile {
			return err
		}
	}
	s.blocks = append(s.blocks, make([]byte, blockSize))
	return nil
}

// moveTo frees the memory, now that the disk is needed anyway.
func (s *Spool) moveTo(f *os.File) error {
	err := os.Remove(f.Name())
	for _, block := range s.blocks {
		if err == nil {
			_, err = f.Write(block)
		}
	}
	if err != nil {
		f.Close()
		return err
	}
	s.file, s.blocks = f, nil
	return nil
}

// ReadAt serves the readers that Add returns, which stay within what was written.
func (s *Spool) ReadAt(p []byte, offset int64) (read int, err error) {
	if s.file != nil {
		return s.file.ReadAt(p, offset)
	}
	for read < len(p) {
		n := copy(p[read:], s.blocks[offset/blockSize][offset%blockSize:])
		read += n
		offset += int64(n)
	}
	return read, nil
}
