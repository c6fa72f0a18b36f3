package guest

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

const (
	triplet = "x86_64-linux-gnu"
	loader  = "ld-linux-x86-64.so.2"
)

// Files are a guest's file system. Their names have no leading slash, and all are executable.
type Files struct {
	tb testing.TB
	// trees are folders of unpacked packages, all of one Debian release.
	trees   []string
	content map[string][]byte
	// modules are in the order in which they load.
	modules []string
}

// Find returns the first file of the trees that one of some patterns matches.
func (f *Files) Find(patterns ...string) string {
	f.tb.Helper()
	for _, tree := range f.trees {
		for _, pattern := range patterns {
			if found, _ := fs.Glob(os.DirFS(tree), pattern); len(found) > 0 {
				return filepath.Join(tree, found[0])
			}
		}
	}
	f.tb.Fatalf("none of %v has %v", f.trees, patterns)
	return ""
}

// Add adds or replaces a file.
func (f *Files) Add(name string, content []byte) {
	if f.content == nil {
		f.content = map[string][]byte{}
	}
	f.content[name] = content
}

// AddFile copies a file of this machine.
func (f *Files) AddFile(name, from string) {
	f.tb.Helper()
	content, err := os.ReadFile(from)
	require.NoError(f.tb, err)
	f.Add(name, content)
}

// AddPrograms takes programs from the trees. They come before busybox's of the same names.
func (f *Files) AddPrograms(names ...string) {
	f.tb.Helper()
	for _, name := range names {
		f.AddProgram("usr/bin/"+name, f.Find("usr/bin/"+name, "usr/sbin/"+name))
	}
}

// AddProgram copies a program of this machine, and takes the libraries that it needs from the trees.
func (f *Files) AddProgram(name, from string) {
	f.tb.Helper()
	f.AddFile(name, from)
	program, err := elf.NewFile(bytes.NewReader(f.content[name]))
	require.NoError(f.tb, err, from)
	needed, err := program.ImportedLibraries()
	require.NoError(f.tb, err, from)
	for _, library := range needed {
		name := path.Join("usr/lib", triplet, library)
		if f.content[name] != nil {
			continue
		}
		f.AddProgram(name, f.Find(name))
		if library == loader {
			f.Add("usr/lib64/"+loader, f.content[name])
		}
	}
}

// AddModules has the kernel load modules as it boots, each after those that it depends on.
// They are unpacked here, where that is many times quicker.
func (f *Files) AddModules(names ...string) {
	f.tb.Helper()
	for _, name := range names {
		if slices.Contains(f.modules, name) {
			continue
		}
		file := strings.NewReplacer("_", "?", "-", "?").Replace(name) + ".ko.xz" // the two are alike to the kernel
		const kernel = "usr/lib/modules/*/kernel/"
		packed, err := os.ReadFile(f.Find(kernel+"*/"+file, kernel+"*/*/"+file, kernel+"*/*/*/"+file))
		require.NoError(f.tb, err)
		unpacker, err := xz.NewReader(bytes.NewReader(packed))
		require.NoError(f.tb, err)
		module, err := io.ReadAll(unpacker)
		require.NoError(f.tb, err)

		f.AddModules(f.dependencies(module)...)
		f.Add(fmt.Sprintf("modules/%02d-%s.ko", len(f.modules), name), module)
		f.modules = append(f.modules, name)
	}
}

func (f *Files) dependencies(module []byte) []string {
	object, err := elf.NewFile(bytes.NewReader(module))
	require.NoError(f.tb, err)
	info, err := object.Section(".modinfo").Data()
	require.NoError(f.tb, err)
	for entry := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(entry, "depends="); ok {
			return strings.Fields(strings.ReplaceAll(list, ",", " "))
		}
	}
	return nil
}

// cpio packs the files in the "newc" format, which the kernel unpacks.
func (f *Files) cpio() []byte {
	const folder, file = 0o040755, 0o100755
	var archive bytes.Buffer
	pad := func() { archive.Write(make([]byte, -archive.Len()&3)) }
	put := func(name string, mode int, content []byte) {
		archive.WriteString("070701")
		// The inode, mode, owner, group, links, time, size, four device numbers, the name's size and a checksum.
		for _, field := range []int{0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
			fmt.Fprintf(&archive, "%08x", field)
		}
		archive.WriteString(name + "\x00")
		pad()
		archive.Write(content)
		pad()
	}
	for _, name := range slices.Sorted(maps.Keys(f.content)) {
		for i, c := range name {
			if c == '/' {
				put(name[:i], folder, nil) // the kernel does not mind one that it has
			}
		}
		put(name, file, f.content[name])
	}
	put("TRAILER!!!", 0, nil)
	return archive.Bytes()
}
