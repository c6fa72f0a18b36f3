package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

const (
	// controllerPatience is short, since a stuck ovn-controller is a usual reason to be run.
	controllerPatience = 2 * time.Second
	// catchUp is how long after a restart or a long computation its flows may
	// still be on their way: ovs-vswitchd takes a large bundle slowly.
	catchUp = 30 * time.Second
)

var (
	errNoAnswer = errors.New("ovn-controller does not answer")
	errStopped  = errors.New("ovn-controller is not running")
)

// A controllerHistory is what earlier questions showed.
type controllerHistory struct {
	socket string
	// unsteady is ControllerBusy or ControllerStarting, and holds until the given time.
	unsteady evidence.ControllerState
	until    time.Time
}

// AskController notes in e what ovn-controller is doing, and its release. What
// cannot be told stays empty, which only makes a remedy less sure.
func (l *Live) AskController(ctx context.Context, e *evidence.Evidence) {
	state, history := l.controllerState(ctx), &l.controller
	answers := state == evidence.ControllerRunning || state == evidence.ControllerPaused ||
		state == evidence.ControllerDisconnected
	if answers && e.ControllerRelease == "" {
		e.ControllerRelease = l.controllerRelease(ctx)
	}
	socket, _ := l.controllerSocket()
	restarted := history.socket != "" && socket != history.socket // its name has the process id
	history.socket = cmp.Or(socket, history.socket)
	switch {
	case state == evidence.ControllerStopped, restarted:
		history.unsteady, history.until = evidence.ControllerStarting, time.Now().Add(catchUp)
	case state == evidence.ControllerBusy, state == evidence.ControllerSilent:
		history.unsteady, history.until = evidence.ControllerBusy, time.Now().Add(catchUp)
	}
	if answers && state != evidence.ControllerPaused && time.Now().Before(history.until) {
		state = history.unsteady
	}
	e.ControllerState = state
}

// ForgetController drops what earlier questions showed of a restart or a long computation.
func (l *Live) ForgetController() { l.controller = controllerHistory{} }

func (l *Live) controllerState(ctx context.Context) evidence.ControllerState {
	socket, _ := l.controllerSocket()
	before := processorTime(socket)
	status, err := l.askController(ctx, "debug/status")
	switch {
	case errors.Is(err, errStopped):
		return evidence.ControllerStopped
	case errors.Is(err, errNoAnswer) && processorTime(socket) != before:
		return evidence.ControllerBusy
	case errors.Is(err, errNoAnswer):
		return evidence.ControllerSilent
	case err != nil:
		return ""
	case status == "paused":
		return evidence.ControllerPaused
	}
	if connection, _ := l.askController(ctx, "connection-status"); connection == "not connected" {
		return evidence.ControllerDisconnected
	}
	return evidence.ControllerRunning
}

// controllerRelease returns "" if ovn-controller does not answer.
func (l *Live) controllerRelease(ctx context.Context) string {
	answer, _ := l.askController(ctx, "version") // such as "ovn-controller 23.03.1\nOpen vSwitch Library 3.1.0"
	first, _, _ := strings.Cut(answer, "\n")
	return first[strings.LastIndexByte(first, ' ')+1:]
}

// askController sends one of the commands that change nothing.
func (l *Live) askController(ctx context.Context, command string) (answer string, err error) {
	if l.Remote != nil {
		answer, err = l.askThroughAppctl(ctx, command)
	} else {
		answer, err = l.askSocket(ctx, command)
	}
	return strings.TrimSpace(answer), err
}

func (l *Live) askThroughAppctl(ctx context.Context, command string) (string, error) {
	timeout := fmt.Sprint("--timeout=", controllerPatience.Seconds())
	began := time.Now()
	answer, err := l.Remote.Output(ctx, "ovn-appctl", timeout, "-t", "ovn-controller", command)
	switch {
	case err == nil:
		return answer, nil
	// The pid file is removed at a clean exit, and is left unlocked by any other.
	case strings.Contains(err.Error(), "cannot read pidfile"):
		return "", errStopped
	case time.Since(began) >= controllerPatience && ctx.Err() == nil:
		return "", errNoAnswer
	}
	return "", err
}

func (l *Live) askSocket(parent context.Context, command string) (string, error) {
	socket, err := l.controllerSocket()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(parent, controllerPatience)
	defer cancel()
	conn, err := unixsocket.Dial(ctx, socket)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "", errStopped
	case errors.Is(err, syscall.EAGAIN): // earlier questions fill its backlog
		return "", errNoAnswer
	case err != nil:
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var reply struct{ Result string }
	_, err = fmt.Fprintf(conn, `{"id":0,"method":%q,"params":[]}`, command)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, 4096)).Decode(&reply)
	}
	if err != nil && parent.Err() == nil && ctx.Err() != nil {
		return "", errNoAnswer
	}
	return reply.Result, err
}

// controllerSocket finds the control socket by the pid file, as ovn-appctl does.
// The error is errStopped only where the socket would be seen if there were one.
func (l *Live) controllerSocket() (string, error) {
	err := os.ErrNotExist
	if l.Remote != nil {
		return "", err
	}
	for _, address := range l.localSockets(central[tables.SouthboundDB]) {
		database := strings.TrimPrefix(address, "unix:")
		base := filepath.Join(filepath.Dir(database), "ovn-controller.")
		if pid, err := os.ReadFile(base + "pid"); err == nil {
			return base + strings.TrimSpace(string(pid)) + ".ctl", nil
		} else if !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
		// One that runs without a pid file, or was killed, has only a socket.
		if socket := newestSocket(base); socket != "" {
			return socket, nil
		}
		// ovn-northd's pid file shows that this is where OVN's daemons keep theirs.
		if exists(database) && exists(filepath.Join(filepath.Dir(database), "ovn-northd.pid")) {
			err = errStopped
		}
	}
	return "", err
}

func newestSocket(base string) (newest string) {
	sockets, _ := filepath.Glob(base + "*.ctl") // an odd folder's name only matches nothing
	var latest time.Time
	for _, socket := range sockets {
		if info, err := os.Stat(socket); err == nil && info.ModTime().After(latest) {
			newest, latest = socket, info.ModTime()
		}
	}
	return newest
}

// processorTime returns what the owner of a control socket has used, as text
// that is only good for comparing. It is "" from another pid namespace.
func processorTime(socket string) string {
	const userTime, systemTime = 11, 12 // of the fields after the name; see proc_pid_stat(5)
	pid := strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(socket, ".ctl")), ".")
	stat, _ := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	_, rest, _ := bytes.Cut(stat, []byte(") "))
	fields := strings.Fields(string(rest))
	if len(fields) <= systemTime || pid == "" {
		return ""
	}
	// A process of this namespace may have the same number.
	command, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	if !bytes.Contains(command, []byte("ovn-controller")) {
		return ""
	}
	return fields[userTime] + " " + fields[systemTime]
}
