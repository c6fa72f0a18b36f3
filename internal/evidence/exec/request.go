package exec

import (
	"context"
	"errors"
	"sync"
)

// errRunAlone ends a request whose commands cannot share a call, since the node has no shell.
var errRunAlone = errors.New("run it alone")

// A request is commands that wait in a team's queue, to be run in order.
type request struct {
	ctx      context.Context
	node     *Node
	commands []Tool
	// resume counts its task as working again.
	resume func()
	ended  chan struct{}

	// mu is held while a command's output is consumed, so that its caller does not return meanwhile.
	mu sync.Mutex
	// results has one for each command that has ended.
	results []error
}

// submit has the commands sent with those of the team's other tasks, and waits for them.
func (k *Task) submit(ctx context.Context, n *Node, commands []Tool) []error {
	r := &request{ctx: ctx, node: n, commands: commands, resume: k.pause(), ended: make(chan struct{})}
	k.team.submit(r)
	select {
	case <-r.ended:
	case <-ctx.Done():
		r.fail(ctx.Err())
	}
	return r.results
}

func (r *request) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// left returns the commands that have not ended.
func (r *request) left() []Tool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.commands[len(r.results):]
}

// runNext ends the next command with the result of run, unless the request has ended. A stall ends the rest too.
func (r *request) runNext(run func(Tool) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasEnded() {
		return
	}
	err := run(r.commands[len(r.results)])
	r.add(err)
	for stalled(err) && !r.hasEnded() {
		r.add(err)
	}
}

// fail ends the commands that are left.
func (r *request) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.hasEnded() {
		r.add(err)
	}
}

func (r *request) add(result error) {
	if r.results = append(r.results, result); len(r.results) == len(r.commands) {
		r.resume()
		close(r.ended)
	}
}
