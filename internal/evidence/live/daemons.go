package live

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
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
	var asking sync.WaitGroup
	asking.Go(func() {
		controller := l.ovnDaemon("ovn-controller", local)
		d.ControllerState = controllerState(ctx, controller, briefly)
		if d.ControllerState != evidence.Stopped && local.MatchesNorthd(l.Chassis) {
			d.ControllerRelease = controller.release(ctx)
		}
	})
	// With central databases, another machine may have the active ovn-northd.
	if strings.HasPrefix(local.Southbound(l.Chassis), "unix:") {
		asking.Go(func() { d.NorthdState = l.ovnDaemon("ovn-northd", local).state(ctx, briefly, "status") })
	}
	if local.WaitsForFlows() {
		// The setting holds only from ovs-vswitchd's start, when it keeps these threads from starting.
		switch usage, err := l.switchDaemon().ask(ctx, patiently, "memory/show"); {
		case strings.Contains(usage, "revalidators:"):
			d.SwitchState = evidence.Running
		case err == nil:
			d.SwitchState = evidence.Paused
		}
	}
	asking.Wait()
	if d.ControllerState == evidence.Busy {
		d.ControllerState = "" // so short a wait shows nothing
	}
	return d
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
	state, history := controllerState(ctx, controller, patiently), &l.controller
	if answers(state) && e.ControllerRelease == "" {
		e.ControllerRelease = controller.release(ctx)
	}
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

func controllerState(ctx context.Context, controller daemon, patience time.Duration) evidence.DaemonState {
	state := controller.state(ctx, patience, "debug/status")
	if state != evidence.Running {
		return state
	}
	if connection, _ := controller.ask(ctx, patiently, "connection-status"); connection == "not connected" {
		return evidence.Disconnected
	}
	return state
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
	case err != nil:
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
