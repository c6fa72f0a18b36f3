// Package archive visits the files in folders, archives and compressed
// streams, nested or not. It knows formats by their content, and never uses a
// member's name as a path.
package archive

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// HeadSize is how much of a File can be seen with Peek.
const HeadSize = 64 << 10

// A File is not an archive, and no longer compressed. It can be read only
// during its visit.
type File struct {
	// Name is its path, through the archives that hold it.
	Name string
	// Size is what its folder or archive declares, or 0.
	Size int64
	// Written is that of the compressed file, for what was in one.
	Written Stamp
	// OnDisk is set if opening Name gives the same content again.
	OnDisk bool
	*bufio.Reader
}

// A Walker says what to do with the files that it finds.
type Walker struct {
	// Visit may fail with errs.ErrMalformed, which has the file skipped.
	Visit func(File) error
	// Skip is told of what lies in a folder or an archive and cannot be read.
	// A support bundle holds much that is of no concern to us, and one bad
	// part must not hide the rest.
	Skip func(name string, err error)
}

// Path walks a file, a pipe or a folder.
func (w Walker) Path(ctx context.Context, root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return w.folder(ctx, root)
	}
	return w.unpacker(ctx).file(root)
}

// Stream walks what r holds.
func (w Walker) Stream(ctx context.Context, name string, r io.Reader) error {
	return w.unpacker(ctx).open(name, r, 0, 0)
}

func (w Walker) folder(ctx context.Context, root string) error {
	count, u := 0, w.unpacker(ctx)
	// The separator makes a link to a folder count as the folder.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
		count++
		if count > maxMembers {
			return errs.Newf(errs.ErrLimit, "%s: it has more than %d files", root, maxMembers)
		}
		if err == nil && isRegular(path) {
			err = u.file(path)
		}
		unreadable := errors.As(err, new(*fs.PathError)) && !errors.Is(err, errSpool)
		onlyThisFile := unreadable || skippable(err)
		if onlyThisFile && ctx.Err() == nil {
			w.Skip(path, err)
			return nil
		}
		return err
	})
}

// isRegular is false for sockets, pipes and dangling links.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
