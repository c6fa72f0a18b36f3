// Gotest runs go test with its arguments, and then lists the tests that were skipped, by reason.
// By itself go test shows a skip only under -v, so a test that lacks its input would seem to pass.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "go test:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	cmd := exec.CommandContext(context.Background(), "go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	report(os.Stdout, events, slices.Contains(args, "-v"))
	return cmd.Wait()
}

// An event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// A test is known by its package and its name.
type test struct{ pkg, name string }

// report prints what go test would have, and then the skips.
func report(w io.Writer, events io.Reader, verbose bool) {
	running, skipped := map[test][]string{}, map[string][]string{}
	flush := func(t test) {
		fmt.Fprint(w, strings.Join(running[t], ""))
		delete(running, t)
	}
	lines := bufio.NewReader(events)
	for line, _ := lines.ReadBytes('\n'); len(line) > 0; line, _ = lines.ReadBytes('\n') {
		var e event
		if json.Unmarshal(line, &e) != nil {
			e.Output = string(line)
		}
		t := test{e.Package, e.Test}
		if e.Output != "" && e.Test != "" && !strings.HasPrefix(e.Output, "=== ") {
			running[t] = append(running[t], e.Output)
		}
		switch {
		case verbose:
			fmt.Fprint(w, e.Output)
		case e.Action == "fail" && e.Test == "": // a panic or a timeout leaves its tests without an end
			for t := range running {
				flush(t)
			}
		case e.Action == "fail":
			flush(t)
		case e.Test == "" && e.Output != "PASS\n":
			fmt.Fprint(w, e.Output)
		}
		if e.Action == "skip" && e.Test != "" {
			why := reason(running[t])
			skipped[why] = append(skipped[why], e.Test)
		}
		if e.Action == "skip" || e.Action == "pass" {
			delete(running, t)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Fprintf(w, "SKIPPED %d: %s\n    %s\n", len(skipped[why]), why, plaintext.List(skipped[why], 3))
	}
}

var logged = regexp.MustCompile(`^\s+\S+\.go:\d+: (.*)`)

// reason is the last thing that a test logged.
func reason(output []string) string {
	for _, line := range slices.Backward(output) {
		if found := logged.FindStringSubmatch(line); found != nil {
			return found[1]
		}
	}
	return "no reason is given"
}
