// Package exec reads a node by running the Open vSwitch and OVN tools that
// are already on it, through kubectl exec, ssh or a function of the caller's.
package exec

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A Node runs each tool within Timeout.
type Node struct {
	Run     Func
	Timeout time.Duration

	probe    sync.Once
	probeErr error
	viaShell bool
}

// plain matches what no shell and no option parser gives a meaning to. The
// brackets of an IPv6 address can at most match a file that is named like it.
var plain = regexp.MustCompile(`^[\w./][\w./:,@+\[\]-]*$`)

// Plain checks a word that came from a database before it becomes an argument.
func Plain(what, word string) error {
	if !plain.MatchString(word) {
		return errs.Newf(errs.ErrMalformed, "the %s %q has characters that are not safe in a command", what, word)
	}
	return nil
}

// Reach fails if no tool can be run on the node. Only the first call runs any.
func (n *Node) Reach(ctx context.Context) error {
	n.probe.Do(func() { n.viaShell, n.probeErr = n.findShell(ctx) })
	return n.probeErr
}

// Stream hands a tool's output to consume as it arrives.
func (n *Node) Stream(ctx context.Context, consume func(io.Reader) error, argv ...string) error {
	if err := n.Reach(ctx); err != nil {
		return err
	}
	if n.viaShell {
		quoted := make([]string, len(argv))
		for i, word := range argv {
			quoted[i] = shellquote.Join(word)
		}
		argv = quoted
	}
	return n.stream(ctx, consume, argv)
}

// findShell tells ssh, which joins the arguments for a shell to split again,
// from kubectl, which does not: only a shell turns a quoted word into an option.
func (n *Node) findShell(ctx context.Context) (bool, error) {
	version := func(option string) error { return n.stream(ctx, discard, []string{"ovs-ofctl", option}) }
	// The plain form first, so that a node which is down is not taken for one without a shell.
	if err := version("--version"); err != nil {
		return false, err
	}
	err := version("'--version'")
	if stalled(err) {
		return false, err
	}
	return err == nil, nil
}

func discard(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

func (n *Node) stream(ctx context.Context, consume func(io.Reader) error, argv []string) error {
	switch err := n.Run.Stream(ctx, n.Timeout, "the node", consume, argv); {
	case err == nil:
		return nil
	case ctx.Err() != nil, stalled(err):
		return fmt.Errorf("run %s on the node: %w", argv[0], err)
	default:
		return errs.Newf(errs.ErrUnavailable, "run %s on the node: %w", argv[0], err)
	}
}

// Output returns all that a tool prints.
func (n *Node) Output(ctx context.Context, argv ...string) (string, error) {
	var out strings.Builder
	err := n.Stream(ctx, func(r io.Reader) error {
		copied, err := io.Copy(&out, io.LimitReader(r, ovsdb.MaxRecord+1))
		if copied > ovsdb.MaxRecord {
			return errs.Newf(errs.ErrLimit, "its output is larger than %d MiB", ovsdb.MaxRecord>>20)
		}
		return err
	}, argv...)
	return out.String(), err
}

// TimeoutFlag makes a tool end by itself if we are cut off from it.
func (n *Node) TimeoutFlag() string { return fmt.Sprintf("--timeout=%d", int(n.Timeout.Seconds())+2) }

var defaultAddress = regexp.MustCompile(`--db=DATABASE[^(]*\(default: (\S+)\)`)

// DefaultAddress returns where ovn-nbctl or ovn-sbctl would connect, which
// reflects the node's own environment, or "" if the tool is not there.
func (n *Node) DefaultAddress(ctx context.Context, tool string) string {
	help, _ := n.Output(ctx, tool, "--help") // other candidates follow
	if found := defaultAddress.FindStringSubmatch(help); found != nil {
		return found[1]
	}
	return ""
}
