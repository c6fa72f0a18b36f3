package exec

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// script runs each argument after the second as a command. It prints a mark first,
// and after each command's output its number, status and standard error between two more.
const script = `m="<$2>"; shift 2; i=0; echo "$m"; for c; do e=$(eval "$c" 2>&1 >&3); ` +
	`printf '%s%d %d %s%s\n' "$m" $i $? "$e" "$m" || exit; i=$((i+1)); done 3>&1`

// mostBytes keeps the commands of a call well within what proxies allow in a URL, where kubectl puts them.
const mostBytes = 16 << 10

// A batch is the commands of one call.
type batch struct {
	// turns has the request of each command, in order.
	turns []*request
	lines []string
}

func newBatch(n *Node, queue []*request) (b batch) {
	urgent := func(r *request) bool { return r.commands[0].urgent }
	size := 0
	for _, wanted := range []bool{true, false} {
		for _, r := range queue {
			if r.node != n || urgent(r) != wanted {
				continue
			}
			for _, c := range r.left() {
				line := commandLine(c.Argv)
				if size += len(line); size > mostBytes && len(b.lines) > 0 {
					return b
				}
				b.turns, b.lines = append(b.turns, r), append(b.lines, line)
			}
		}
	}
	return b
}

// commandLine quotes for sh, in the way that leaves JSON easiest to read in an audit log.
func commandLine(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		isAssignment := i == 0 && strings.Contains(word, "=")
		if isAssignment || !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:,=-]+$`)

func (b batch) fail(err error) {
	for _, r := range b.turns {
		r.fail(err)
	}
}

// call runs as many of the queue's commands as fit in one call. The others stay in the queue.
func (n *Node) call(queue []*request) {
	b, way := newBatch(n, queue), n.knownWay()
	hasLineBreak := slices.ContainsFunc(b.lines, func(line string) bool { return strings.Contains(line, "\n") })
	switch {
	case len(b.lines) == 0:
	case way.noShell, hasLineBreak && !way.known:
		b.fail(errRunAlone)
	case len(b.lines) == 1 && way.known:
		r := b.turns[0]
		r.runNext(func(c Tool) error { return n.runAlone(r.ctx, c) })
	default:
		n.callShell(b, way)
	}
}

// callShell also learns the way to the node, without a call of its own. Where the words are joined
// for a shell and are not quoted, that shell takes all after "#" for a comment, and nothing is printed.
func (n *Node) callShell(b batch, way way) {
	id := rand.Text()[:12]
	argv := way.spell(slices.Concat([]string{"sh", "-c", `eval "$1"`, "#", script, id}, b.lines))
	// Each command is held to its own context and timeout, as its turn comes.
	ctx, cancel := context.WithCancel(context.WithoutCancel(b.turns[0].ctx))
	defer cancel()
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(n.Run(ctx, argv, w)) }()
	output := newFrames(r, "<"+id+">")

	skipBanner := func(context.Context, []string, io.Writer) error { return output.begin() }
	switch err := Func(skipBanner).Stream(b.turns[0].ctx, n.Timeout, "the node", discard, nil); {
	case err == nil:
		way.known, way.hasShell = true, true
		n.learn(way)
		n.deliver(b, output)
	case b.turns[0].ctx.Err() != nil: // the others get a call of their own
		b.turns[0].fail(err)
	case way.hasShell, stalled(err):
		b.fail(callFailed(err))
	case errors.Is(err, errCut) && !way.known && !way.quoted:
		way.quoted = true
		n.callShell(b, way)
	default:
		way = n.knownWay()
		way.noShell = true
		n.learn(way)
		b.fail(errRunAlone)
	}
}

// deliver hands each command's output to its consumer, for as long as the output is in step.
func (n *Node) deliver(b batch, output *frames) {
	for i, r := range b.turns {
		var inStep atomic.Bool
		copyOutput := func(_ context.Context, _ []string, w io.Writer) error {
			failure, err := output.next(i, w)
			inStep.Store(err == nil)
			if err != nil {
				return err
			}
			return failure
		}
		var err error
		r.runNext(func(c Tool) error {
			err = explain(r.ctx, c, Func(copyOutput).Stream(r.ctx, n.Timeout, "the node", c.consumeAll, nil))
			return err
		})
		if errors.Is(err, errCallFailed) {
			b.fail(err)
		}
		if !inStep.Load() {
			return
		}
	}
}

// consumeAll reads on to the end, where the command's status is.
func (c Tool) consumeAll(r io.Reader) error {
	if err := c.Consume(r); err != nil {
		return err
	}
	return discard(r)
}

// callFailed names no tool, since every reader with a command in the call gets it.
func callFailed(err error) error {
	return errs.Newf(errs.ErrUnavailable, "run sh on the node: %w", errs.Newf(errCallFailed, "%w", err))
}
