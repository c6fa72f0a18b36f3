//go:build !linux

package unixsocket

import (
	"os"
	"path/filepath"
)

// aliasFor links to a folder from a temporary one.
func aliasFor(folder string) (alias string, release func(), err error) {
	folder, err = filepath.Abs(folder)
	if err != nil {
		return "", nil, err
	}
	temporary, err := os.MkdirTemp("", "ovn")
	if err != nil {
		return "", nil, err
	}
	alias = filepath.Join(temporary, "d")
	release = func() { _ = os.RemoveAll(temporary) } // it does not follow the link
	if err := os.Symlink(folder, alias); err != nil {
		release()
		return "", nil, err
	}
	return alias, release, nil
}
