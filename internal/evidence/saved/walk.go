package saved

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/ulikunitz/xz"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// Limits; docs/limits.md gives them beside the needs of 25,000 Services.
const (
	maxMember   = ovsdb.MaxRecord // one file that is read, decompressed
	maxUnpacked = 32 << 30        // one archive, with what is only skipped
	maxMembers  = 1_000_000
	maxLayers   = 8 // of archives and compression

	headSize = 64 << 10
)

var errStop = errors.New("the walk has what it came for")

// A leaf is a file that is not an archive, or no longer compressed.
type leaf struct {
	name    string
	ordinal int   // its place in the walk, by which a later walk finds it
	size    int64 // as its archive declares it, or 0
	*bufio.Reader
}

// A walker visits the leaves inside one file.
type walker struct {
	visit    func(leaf) error
	skipped  func(name string, err error) // an inner archive that is damaged
	canceled func() error
	count    int
	declared int64
	buffers  [maxLayers + 1]*bufio.Reader
}

func walkFile(ctx context.Context, name string, visit func(leaf) error, skipped func(string, error)) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })()
	w := &walker{visit: visit, skipped: skipped, canceled: ctx.Err}
	err = w.open(name, f, 0, 0)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if errors.Is(err, errStop) {
		return nil
	}
	return err
}

func (w *walker) open(name string, r io.Reader, size int64, layer int) error {
	if layer > maxLayers {
		return errs.Newf(errs.ErrLimit, "%s: archives and compression are nested more than %d deep", name, maxLayers)
	}
	if w.buffers[layer] == nil {
		w.buffers[layer] = bufio.NewReaderSize(nil, headSize)
	}
	in := w.buffers[layer]
	in.Reset(cancelable{r, w.canceled})
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return damaged(name, err)
	}

	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		unpacked, err = gzip.NewReader(in)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		unpacked, err = xz.NewReader(in)
	case len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		unpacked, err = bzip2.NewReader(in), nil
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return errs.Newf(errs.ErrMalformed, "%s is compressed with zstd, which ovnverify does not read; unpack it first", name)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return w.zip(name, r, in, layer)
	case len(head) == 512 && string(head[257:262]) == "ustar":
		return w.tar(name, in, layer)
	default:
		w.count++
		return w.visit(leaf{name, w.count, size, in})
	}
	if err != nil {
		return damaged(name, err)
	}
	return w.open(name, &limited{Reader: unpacked, limit: maxUnpacked}, 0, layer+1)
}

// member enters one file of an archive. An sos report holds many archives of
// no concern to us, and one that is damaged must not hide the rest.
func (w *walker) member(archive, name string, r io.Reader, size int64, layer int) error {
	w.count++
	switch w.declared += size; {
	case w.count > 2*maxMembers: // a leaf counts twice
		return errs.Newf(errs.ErrLimit, "%s: it has more than %d members", archive, maxMembers)
	case size < 0 || size > maxUnpacked || w.declared > maxUnpacked:
		return errs.Newf(errs.ErrLimit, "%s: it unpacks to more than %d GiB", archive, maxUnpacked>>30)
	}
	name = archive + path.Clean("/"+name)
	err := w.open(name, r, size, layer+1)
	if errors.Is(err, errs.ErrMalformed) {
		w.skipped(name, err)
		return nil
	}
	return err
}

func (w *walker) tar(name string, r io.Reader, layer int) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressor's checksum comes last.
			if _, err := io.Copy(io.Discard, r); err != nil {
				return damaged(name, err)
			}
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // names are never used as paths
			return damaged(name, err)
		}
		content, size := io.Reader(archive), header.Size
		if !header.FileInfo().Mode().IsRegular() {
			content, size = bytes.NewReader(nil), 0
		}
		if err := w.member(name, header.Name, content, size, layer); err != nil {
			return err
		}
	}
}

// zip needs the directory at the end, so one inside a stream is held in memory.
func (w *walker) zip(name string, source, buffered io.Reader, layer int) error {
	var whole io.ReaderAt
	var size int64
	if f, ok := source.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			whole, size = f, info.Size()
		}
	}
	if whole == nil {
		data, err := io.ReadAll(&limited{Reader: buffered, limit: maxMember})
		if err != nil {
			return damaged(name, err)
		}
		whole, size = bytes.NewReader(data), int64(len(data))
	}
	archive, err := zip.NewReader(whole, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(name, err)
	}
	for _, f := range archive.File {
		content, err := f.Open()
		if err != nil {
			w.skipped(name+"/"+f.Name, damaged(name+"/"+f.Name, err))
			continue
		}
		err = w.member(name, f.Name, content, int64(f.UncompressedSize64), layer)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func damaged(name string, err error) error {
	switch {
	case errors.Is(err, errs.ErrLimit), errors.Is(err, errs.ErrMalformed), errors.Is(err, errs.ErrWrongSource), errors.Is(err, errs.ErrAmbiguous):
		return fmt.Errorf("%s: %w", name, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errs.Newf(errs.ErrMalformed, "%s is cut off; copy it again", name)
	}
	return errs.Newf(errs.ErrMalformed, "%s is damaged: %w", name, err)
}

// limited fails, where io.LimitReader would pretend that the data ends.
type limited struct {
	io.Reader
	limit int64
	read  int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	return n, err
}

func tooLarge(limit int64) error {
	return errs.Newf(errs.ErrLimit, "it unpacks to more than %d MiB", limit>>20)
}

type cancelable struct {
	io.Reader
	canceled func() error
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.canceled(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
