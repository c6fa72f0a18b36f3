// Package exec reads a node by running the Open vSwitch and OVN tools that
// are already on it, through kubectl exec, ssh or a function of the caller's.
package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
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
	// Here is set if Run starts programs on this machine, where a call costs nothing.
	Here bool

	probe    sync.Once
	probeErr error
	mu       sync.Mutex
	way      way
}

// A way is how commands get to a node.
type way struct {
	// quoted is for ssh, which joins the arguments for a shell to split again, and not for kubectl.
	// It is only a guess until known is set.
	known, quoted bool
	// Neither is set until a batch has been tried.
	hasShell, noShell bool
}

func (w way) spell(argv []string) []string {
	if !w.quoted {
		return argv
	}
	quoted := make([]string, len(argv))
	for i, word := range argv {
		quoted[i] = quote(word)
	}
	return quoted
}

// quote makes one word for a shell. The library leaves a leading "#" as it is.
func quote(word string) string {
	quoted := shellquote.Join(word)
	if strings.HasPrefix(quoted, "#") {
		return `\` + quoted
	}
	return quoted
}

func (n *Node) knownWay() way {
	if n.Here {
		return way{known: true, noShell: true}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.way
}

func (n *Node) learn(w way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.way = w
}

// A Tool is a command, and what to do with its output as it arrives. Consume must not wait for another command.
type Tool struct {
	Argv    []string
	Consume func(io.Reader) error
	// urgent puts its request first in the call.
	urgent bool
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

// Stream hands a tool's output to consume as it arrives.
func (n *Node) Stream(ctx context.Context, consume func(io.Reader) error, argv ...string) error {
	return n.StreamAll(ctx, Tool{Argv: argv, Consume: consume})[0]
}

// StreamAll runs tools in order, and returns the result of each. Once one stalls, no more are started.
// Where the node has a shell, they share a call with each other, and with those of ctx's [Team].
func (n *Node) StreamAll(ctx context.Context, tools ...Tool) (results []error) {
	way, task := n.knownWay(), taskOf(ctx)
	needsBatch := task != nil || len(tools) > 1 || !way.known
	if needsBatch && len(tools) > 0 && !way.noShell {
		if task == nil {
			task, _ = new(Team).Add(ctx)
		}
		results = slices.DeleteFunc(task.submit(ctx, n, tools), func(err error) bool {
			return errors.Is(err, errRunAlone)
		})
	}
	for i := len(results); i < len(tools); i++ {
		if i > 0 && stalled(results[i-1]) {
			results = append(results, results[i-1])
		} else {
			results = append(results, n.runAlone(ctx, tools[i]))
		}
	}
	return results
}

// runAlone gives a tool a call of its own.
func (n *Node) runAlone(ctx context.Context, tool Tool) error {
	if !n.knownWay().known {
		n.probe.Do(func() { n.probeErr = n.findQuoting(ctx) })
	}
	way := n.knownWay()
	if !way.known {
		return errs.Newf(errCallFailed, "%w", n.probeErr)
	}
	return explain(ctx, tool, n.Run.Stream(ctx, n.Timeout, "the node", tool.Consume, way.spell(tool.Argv)))
}

// findQuoting tells ssh from kubectl without a batch: only a shell turns a quoted word into an option.
func (n *Node) findQuoting(ctx context.Context) error {
	version := func(option string) error {
		tool := Tool{Argv: []string{"ovs-ofctl", option}}
		return explain(ctx, tool, n.Run.Stream(ctx, n.Timeout, "the node", discard, tool.Argv))
	}
	// The plain form first, so that a node which is down is not taken for one without a shell.
	if err := version("--version"); err != nil {
		return err
	}
	err := version("'--version'")
	if stalled(err) {
		return err
	}
	way := n.knownWay()
	way.known, way.quoted = true, err == nil
	n.learn(way)
	return nil
}

func discard(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

func explain(ctx context.Context, tool Tool, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil, stalled(err):
		return fmt.Errorf("run %s on the node: %w", tool.Argv[0], err)
	default:
		return errs.Newf(errs.ErrUnavailable, "run %s on the node: %w", tool.Argv[0], err)
	}
}

// Output returns all that a tool prints.
func (n *Node) Output(ctx context.Context, argv ...string) (string, error) {
	out := n.Outputs(ctx, argv)[0]
	return out.Text, out.Err
}

// Outputs is StreamAll for tools whose output is wanted whole.
func (n *Node) Outputs(ctx context.Context, commands ...[]string) []ovsdb.Output {
	outputs, tools := make([]ovsdb.Output, len(commands)), make([]Tool, len(commands))
	for i, argv := range commands {
		tools[i] = Tool{Argv: argv, Consume: collect(&outputs[i].Text)}
	}
	for i, err := range n.StreamAll(ctx, tools...) {
		outputs[i].Err, outputs[i].Lost = err, errors.Is(err, errCallFailed) || errors.Is(err, errCut)
	}
	return outputs
}

func collect(into *string) func(io.Reader) error {
	return func(r io.Reader) error {
		var out strings.Builder
		copied, err := io.Copy(&out, io.LimitReader(r, ovsdb.MaxRecord+1))
		*into = out.String()
		if copied > ovsdb.MaxRecord {
			return errs.Newf(errs.ErrLimit, "its output is larger than %d MiB", ovsdb.MaxRecord>>20)
		}
		return err
	}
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
