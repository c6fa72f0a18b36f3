package unixsocket

import (
	"fmt"
	"os"
)

// pathOnly is O_PATH, which needs no right to read the folder. Package syscall lacks it on some processors.
const pathOnly = 0x200000

// aliasFor names a folder by its descriptor, so that nothing is written.
func aliasFor(folder string) (alias string, release func(), err error) {
	f, err := os.OpenFile(folder, pathOnly, 0)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprint("/proc/self/fd/", f.Fd()), func() { f.Close() }, nil
}
