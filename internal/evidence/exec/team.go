package exec

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A call to a node costs more than the tools that it runs, and leaves a line in an audit log.
// So commands wait until none of a team's tasks can go on, and then travel in one call.
// A task needs to know nothing of this: its context leads its commands to the team.

const (
	// linger is for goroutines that a task has started by itself, of which the team knows nothing.
	linger = 5 * time.Millisecond
	// patience bounds the wait for a task that computes, or waits for something else.
	patience = time.Second
)

// A Team is tasks that run at once. Its zero value is ready.
type Team struct {
	mu sync.Mutex
	// working counts the tasks that may be about to ask for more.
	working int
	queue   []*request
	// idle is not nil while a goroutine sends the queue. It gets a value when no task is working.
	idle chan struct{}
}

// A Task is one reader of a Team.
type Task struct {
	team *Team
	// waits counts what it waits for, and awaited the tasks that wait for it.
	waits, awaited int
	done           chan struct{}
}

type taskKey struct{}

func taskOf(ctx context.Context) *Task {
	task, _ := ctx.Value(taskKey{}).(*Task)
	return task
}

// Add returns a task, and the context for its commands. Add all before any starts.
func (t *Team) Add(ctx context.Context) (*Task, context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.working++
	task := &Task{team: t, done: make(chan struct{})}
	return task, context.WithValue(ctx, taskKey{}, task)
}

// addWorking needs the lock.
func (t *Team) addWorking(tasks int) {
	if t.working += tasks; t.working <= 0 {
		select {
		case t.idle <- struct{}{}:
		default:
		}
	}
}

// Done ends the task. Those that await it count as working from this moment, and not from when they wake.
func (k *Task) Done() {
	k.team.mu.Lock()
	defer k.team.mu.Unlock()
	k.team.addWorking(k.awaited - 1)
	close(k.done)
}

// Await returns once the task is done. Its caller must be another task of the team.
func (k *Task) Await() {
	k.team.mu.Lock()
	select {
	case <-k.done:
	default:
		k.awaited++
		k.team.addWorking(-1)
	}
	k.team.mu.Unlock()
	<-k.done
}

// pause counts the task as waiting until resume is first called.
func (k *Task) pause() (resume func()) {
	t := k.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if k.waits++; k.waits == 1 {
		t.addWorking(-1)
	}
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if k.waits--; k.waits == 0 {
			t.addWorking(1)
		}
	})
}

// StepAside tells the team of ctx, if it has one, not to wait for this task until resume is first called.
func StepAside(ctx context.Context) (resume func()) {
	if task := taskOf(ctx); task != nil {
		return task.pause()
	}
	return func() {}
}

// alone steps aside, and returns a context in which each command is a call of its own.
func alone(ctx context.Context) (_ context.Context, resume func()) {
	return context.WithValue(ctx, taskKey{}, (*Task)(nil)), StepAside(ctx)
}

// Together runs functions at once, so that their commands share calls, and waits for them.
func Together(ctx context.Context, functions ...func(context.Context)) {
	caller := taskOf(ctx)
	if caller == nil {
		caller, _ = new(Team).Add(ctx)
	}
	tasks, contexts := make([]*Task, len(functions)), make([]context.Context, len(functions))
	for i := range functions {
		tasks[i], contexts[i] = caller.team.Add(ctx)
	}
	for i, function := range functions {
		go func() {
			defer tasks[i].Done()
			function(contexts[i])
		}()
	}
	for _, task := range tasks {
		task.Await()
	}
}

// submit queues a request.
func (t *Team) submit(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = append(t.queue, r)
	if t.idle == nil {
		t.idle = make(chan struct{}, 1)
		go t.send(t.idle)
	}
}

// send makes calls, one at a time, until the queue is empty.
func (t *Team) send(idle <-chan struct{}) {
	for t.hasQueue() {
		for impatient := time.After(patience); impatient != nil && t.isWorking(); {
			select {
			case <-idle:
			case <-impatient:
				impatient = nil
			}
		}
		time.Sleep(linger)
		t.mu.Lock()
		queue := slices.Clone(t.queue)
		t.mu.Unlock()
		queue[0].node.call(queue)
	}
}

// hasQueue drops the requests that have ended. If none is left, send must end too.
func (t *Team) hasQueue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue = slices.DeleteFunc(t.queue, (*request).hasEnded); len(t.queue) == 0 {
		t.idle = nil
	}
	return len(t.queue) > 0
}

func (t *Team) isWorking() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.working > 0
}
