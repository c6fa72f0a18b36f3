package ovntest

import (
	"fmt"
	"os"
	"path/filepath"
)

// An installation is a set of prefixes that hold OVN and Open vSwitch.
type installation []string

func findInstallation() (installation, error) {
	prefixes := installation{"/usr/local", "/usr"}
	if prefix := os.Getenv("OVNVERIFY_OVN_PREFIX"); prefix != "" {
		prefixes = installation{prefix}
	}
	for _, name := range []string{"ovsdb-server", "ovs-vswitchd", "ovn-northd", "ovn-controller", "ovn-nbctl"} {
		if prefixes.find(name, "bin", "sbin") == "" {
			return nil, fmt.Errorf("OVN is not installed: no %s under %v", name, prefixes)
		}
	}
	return prefixes, nil
}

func (in installation) find(name string, folders ...string) string {
	for _, prefix := range in {
		for _, folder := range folders {
			path := filepath.Join(prefix, folder, name)
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return ""
}

// program returns name itself for what is not part of the installation.
func (in installation) program(name string) string {
	if path := in.find(name, "bin", "sbin"); path != "" {
		return path
	}
	return name
}

func (in installation) searchPath() string {
	path := ""
	for _, prefix := range in {
		path += filepath.Join(prefix, "bin") + ":" + filepath.Join(prefix, "sbin") + ":"
	}
	return path + os.Getenv("PATH")
}
