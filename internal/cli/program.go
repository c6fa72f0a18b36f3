package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// programName returns the words with which the user can run this program again, given how it was run.
func programName(path string) []string {
	const source = "./cmd/ovnverify"
	name := filepath.Base(path)
	switch {
	case name == "kubectl-ovnverify" && isOnPath(path):
		return []string{"kubectl", "ovnverify"}
	case isOnPath(path):
		return []string{name}
	case !strings.Contains(path, "/go-build"):
		return []string{path}
	}
	// The file that "go run" makes does not last.
	if _, err := os.Stat(source); err == nil {
		return []string{"go", "run", source}
	}
	return []string{"ovnverify"}
}

// isOnPath reports whether the shell finds this very file by its name alone.
func isOnPath(path string) bool {
	if filepath.Base(path) == path {
		return true
	}
	found, _ := exec.LookPath(filepath.Base(path))
	theirs, err := os.Stat(found)
	if err != nil {
		return false
	}
	ours, err := os.Stat(path)
	return err == nil && os.SameFile(ours, theirs)
}
