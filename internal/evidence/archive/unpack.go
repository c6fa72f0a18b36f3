package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// An unpacker visits the files inside one file at a time.
type unpacker struct {
	Walker
	ctx      context.Context
	members  int
	declared int64
	buffers  [maxLayers + 1]*bufio.Reader
	// written is of the file or member that was entered last.
	written Stamp
}

func (w Walker) unpacker(ctx context.Context) *unpacker { return &unpacker{Walker: w, ctx: ctx} }

// A diskFile is a regular file, which can be read in any order and again.
type diskFile struct{ *os.File }

func (u *unpacker) file(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	defer context.AfterFunc(u.ctx, func() { f.Close() })() // a pipe may block
	u.members, u.declared = 0, 0
	u.written = Stamp{}
	if info.Mode().IsRegular() {
		u.written = stampOf(info.ModTime())
		err = u.open(name, diskFile{f}, info.Size(), 0)
	} else {
		err = u.open(name, f, 0, 0)
	}
	if u.ctx.Err() != nil {
		return u.ctx.Err()
	}
	return err
}

func (u *unpacker) open(name string, r io.Reader, size int64, layer int) error {
	if layer > maxLayers {
		return overLimit("%s: archives and compression are nested more than %d deep", name, maxLayers)
	}
	if u.buffers[layer] == nil {
		u.buffers[layer] = bufio.NewReaderSize(nil, HeadSize)
	}
	in := u.buffers[layer]
	in.Reset(Cancelable(u.ctx, r))
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return Damaged(name, err)
	}

	onDisk, isOnDisk := r.(diskFile)
	isZip := bytes.HasPrefix(head, []byte("PK\x03\x04"))
	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		unpacked, err = gzip.NewReader(in)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		unpacked, err = xz.NewReader(in)
	case len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		unpacked, err = bzip2.NewReader(in), nil
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return errs.Newf(errs.ErrMalformed,
			"%s is compressed with zstd, which ovnverify does not read; unpack it first", name)
	case isZip && isOnDisk:
		return u.zip(name, onDisk, size, layer)
	case isZip:
		return u.streamedZip(name, in, size, layer)
	case len(head) == 512 && string(head[257:262]) == "ustar":
		return u.tar(name, in, layer)
	default:
		return u.Visit(File{Name: name, Size: size, Written: u.written, OnDisk: isOnDisk, Reader: in})
	}
	if err != nil {
		return Damaged(name, err)
	}
	return u.open(name, &limited{Reader: unpacked, limit: maxUnpacked}, 0, layer+1)
}

// member enters one file of an archive.
func (u *unpacker) member(archive, name string, r io.Reader, size int64, layer int) error {
	switch {
	case u.members >= maxMembers:
		return tooManyMembers(archive)
	case size < 0 || size > maxUnpacked-u.declared:
		return overLimit("%s: it unpacks to more than %d GiB", archive, maxUnpacked>>30)
	}
	u.members++
	u.declared += size
	name = archive + path.Clean("/"+name)
	err := u.open(name, r, size, layer+1)
	if skippable(err) && u.ctx.Err() == nil {
		u.Skip(name, err)
		return nil
	}
	return err
}

func (u *unpacker) tar(name string, r io.Reader, layer int) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressor's checksum comes last.
			_, err = io.Copy(io.Discard, r)
			return Damaged(name, err)
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return Damaged(name, err)
		}
		content, size := io.Reader(archive), header.Size
		if !header.FileInfo().Mode().IsRegular() {
			content, size = bytes.NewReader(nil), 0
		}
		u.written = stampOf(header.ModTime)
		if err := u.member(name, header.Name, content, size, layer); err != nil {
			return err
		}
	}
}

// streamedZip copies a zip first, since its directory is at its end.
func (u *unpacker) streamedZip(name string, r io.Reader, size int64, layer int) error {
	limit := int64(maxInnerZip)
	if layer == 0 {
		limit = MaxFile
	}
	var spool Spool
	defer spool.Close()
	var whole *io.SectionReader
	err := tooLarge(limit)
	if size <= limit {
		whole, err = spool.Add(&limited{Reader: r, limit: limit})
	}
	if errors.Is(err, errs.ErrLimit) || errors.Is(err, errSpool) {
		return overLimit("%s: %w; save the zip as a file of its own", name, err)
	} else if err != nil {
		return Damaged(name, err)
	}
	return u.zip(name, whole, whole.Size(), layer)
}

func (u *unpacker) zip(name string, whole io.ReaderAt, size int64, layer int) error {
	archive, err := zip.NewReader(whole, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return Damaged(name, err)
	}
	if len(archive.File) > maxMembers {
		return tooManyMembers(name)
	}
	for _, f := range archive.File {
		content, err := f.Open()
		if err != nil {
			u.Skip(name+"/"+f.Name, Damaged(name+"/"+f.Name, err))
			continue
		}
		u.written = zipStamp(f)
		err = u.member(name, f.Name, content, int64(f.UncompressedSize64), layer)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
