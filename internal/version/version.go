// Package version says which ovnverify this is.
package version

import (
	"runtime/debug"
	"sync"
)

// stamped is set by the linker in a release build.
var stamped string

// String returns the release, the module's version, or "devel".
func String() string { return find() }

var find = sync.OnceValue(func() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/ovnverify/ovnverify" && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
})
