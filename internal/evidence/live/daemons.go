package live

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
)

const (
	// briefly is how long each sample waits for a daemon that computes, so that it does not slow a healthy check.
	briefly = 200 * time.Millisecond
	// patiently is how long to wait for any other, and for an ovn-controller that a finding blames.
	patiently = 2 * time.Second
	// catchUp is how long after a restart or a long computation its flows may
	// still be on their way: ovs-vswitchd takes a large bundle slowly.
	catchUp = 30 * time.Second
)

// AskDaemons implements [part.Node].
func (l *Live) AskDaemons(ctx context.Context, local localdb.DB) (d evidence.Daemons) {
	askController := func(ctx context.Context) {
		controller := l.ovnDaemon("ovn-controller", local)
		d.ControllerState, d.ControllerRelease = controller.status(ctx, briefly, local.MatchesNorthd(l.Chassis))
	}
	askNorthd := func(ctx context.Context) {
		// With central databases, another machine may have the active ovn-northd.
		if strings.HasPrefix(local.Southbound(l.Chassis), "unix:") {
			d.NorthdState = l.ovnDaemon("ovn-northd", local).state(ctx, briefly, "status")
		}
	}
	askSwitch := func(ctx context.Context) {
		if local.WaitsForFlows() {
			d.SwitchState = l.switchDaemon().forwarding(ctx)
		}
	}
	exec.Together(ctx, askController, askNorthd, askSwitch)
	if d.ControllerState == evidence.Busy {
		d.ControllerState = "" // so short a wait shows nothing
	}
	return d
}

// forwarding tells whether flow-restore-wait is in effect. The setting holds only from
// ovs-vswitchd's start, when it keeps the revalidators from starting.
func (d daemon) forwarding(ctx context.Context) evidence.DaemonState {
	switch usage, err := d.ask(ctx, patiently, "memory/show"); {
	case err != nil:
		return ""
	case strings.Contains(usage, "revalidators:"):
		return evidence.Running
	}
	return evidence.Paused
}

// A controllerHistory is what earlier questions showed.
type controllerHistory struct {
	socket string
	// unsteady is Busy or Starting, and holds until the given time.
	unsteady evidence.DaemonState
	until    time.Time
}

// AskController notes in e what ovn-controller is doing, and its release. What
// cannot be told stays empty, which only makes a remedy less sure.
func (l *Live) AskController(ctx context.Context, e *evidence.Evidence) {
	controller := l.ovnDaemon("ovn-controller", e.Local)
	ask := controller.status
	if l.Remote != nil && answers(e.ControllerState) {
		ask = controller.statusAtOnce
	}
	state, release := ask(ctx, patiently, e.ControllerRelease == "")
	e.ControllerRelease = cmp.Or(e.ControllerRelease, release)
	history := &l.controller
	restarted := history.socket != "" && controller.socket != history.socket // its name has the process id
	history.socket = cmp.Or(controller.socket, history.socket)
	switch {
	case state == evidence.Stopped, restarted:
		history.unsteady, history.until = evidence.Starting, time.Now().Add(catchUp)
	case state == evidence.Busy, state == evidence.Silent:
		history.unsteady, history.until = evidence.Busy, time.Now().Add(catchUp)
	}
	if answers(state) && state != evidence.Paused && time.Now().Before(history.until) {
		state = history.unsteady
	}
	e.ControllerState = state
}

// ForgetController drops what earlier questions showed of a restart or a long computation.
func (l *Live) ForgetController() { l.controller = controllerHistory{} }

func answers(state evidence.DaemonState) bool {
	return state == evidence.Running || state == evidence.Paused || state == evidence.Disconnected
}

// status asks ovn-controller for its state and, with withRelease, its release.
// One that does not answer the first question is spared the others, which would only wait for it.
func (d daemon) status(
	ctx context.Context, patience time.Duration, withRelease bool,
) (state evidence.DaemonState, release string) {
	state = d.state(ctx, patience, "debug/status")
	connected := true
	exec.Together(ctx,
		func(ctx context.Context) { connected = state != evidence.Running || d.isConnected(ctx) },
		func(ctx context.Context) {
			// One that computes may be done within the longer wait.
			mayBeDone := state == evidence.Busy && patience < patiently
			if mayAnswer := answers(state) || mayBeDone; withRelease && mayAnswer {
				release = d.release(ctx)
			}
		})
	if !connected {
		state = evidence.Disconnected
	}
	return state, release
}

// statusAtOnce is status in one round trip, for an ovn-controller that has just answered.
func (d daemon) statusAtOnce(
	ctx context.Context, patience time.Duration, withRelease bool,
) (state evidence.DaemonState, release string) {
	var connected bool
	exec.Together(ctx,
		func(ctx context.Context) { state = d.state(ctx, patience, "debug/status") },
		func(ctx context.Context) { connected = d.isConnected(ctx) },
		func(ctx context.Context) {
			if withRelease {
				release = d.release(ctx)
			}
		})
	if state == evidence.Running && !connected {
		state = evidence.Disconnected
	}
	return state, release
}

// isConnected is true unless ovn-controller says that it has lost the southbound database.
func (d daemon) isConnected(ctx context.Context) bool {
	connection, _ := d.ask(ctx, patiently, "connection-status")
	return connection != "not connected"
}

// state asks with the command that tells whether d is paused. It returns "" if d cannot be asked.
func (d daemon) state(ctx context.Context, patience time.Duration, command string) evidence.DaemonState {
	before := d.process()
	if before.suspended {
		return evidence.Suspended
	}
	switch status, err := d.ask(ctx, patience, command); {
	case errors.Is(err, errStopped):
		return evidence.Stopped
	case errors.Is(err, errNoAnswer) && d.process().used-before.used >= briefly/4:
		return evidence.Busy
	case errors.Is(err, errNoAnswer) && patience < patiently: // on a loaded machine, it may not have had its turn
		return d.state(ctx, patiently, command)
	case errors.Is(err, errNoAnswer):
		return evidence.Silent
	case err != nil && !errors.Is(err, errRefused): // a refusal shows that it runs
		return ""
	case strings.HasSuffix(status, "paused"):
		return evidence.Paused
	}
	return evidence.Running
}

// release returns "" if d does not answer.
func (d daemon) release(ctx context.Context) string {
	answer, _ := d.ask(ctx, patiently, "version") // such as "ovn-controller 23.03.1\nOpen vSwitch Library 3.1.0"
	first, _, _ := strings.Cut(answer, "\n")
	return first[strings.LastIndexByte(first, ' ')+1:]
}
