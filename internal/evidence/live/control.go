package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

var (
	errNoAnswer = errors.New("it does not answer")
	errStopped  = errors.New("it is not running")
	errRefused  = errors.New("it refuses the command")
)

// A daemon is asked as appctl does it, and only with commands that change nothing.
type daemon struct {
	name string
	// remote, if set, runs appctl. Otherwise socket is the control socket, if one was found.
	remote *exec.Node
	socket string
	// targets are the [Live]'s appctlTargets.
	targets *sync.Map
	// home is the folder that would have its files if it ran, where that is sure. A clean exit removes them.
	home string
}

// ovnDaemon finds ovn-controller or ovn-northd. A node that reaches its southbound
// database by a socket, its own, runs them both, and their files are beside that socket.
func (l *Live) ovnDaemon(name string, local localdb.DB) daemon {
	d := daemon{name: name, remote: l.Remote, targets: &l.appctlTargets}
	socket, own := strings.CutPrefix(local.Southbound(l.Chassis), "unix:")
	if l.Remote != nil {
		if own {
			d.home = filepath.Dir(socket)
		}
		return d
	}
	var sockets []string
	for _, address := range l.localSockets(central[tables.SouthboundDB]) {
		database := strings.TrimPrefix(address, "unix:")
		sockets = append(sockets, controlSocket(filepath.Dir(database), name))
		// A container that was given only the databases' sockets has no pid files.
		pidFiles, _ := filepath.Glob(filepath.Join(filepath.Dir(database), "*.pid"))
		if own && exists(database) && len(pidFiles) > 0 {
			d.home = filepath.Dir(database)
		}
	}
	// A folder that the user named comes first. Of the usual ones, a platform may have left one behind.
	d.socket = cmp.Or(sockets...)
	if cmp.Or(l.OVS, l.getenv("OVS_RUNDIR")) == "" {
		d.socket = cmp.Or(newest(sockets), d.socket)
	}
	return d
}

func (l *Live) switchDaemon() daemon {
	d := daemon{name: "ovs-vswitchd", remote: l.Remote, targets: &l.appctlTargets}
	if l.Remote == nil {
		d.socket = controlSocket(l.switchFolder(), d.name)
	}
	return d
}

// controlSocket finds it by the pid file. One that runs without that file, or was killed, has only a socket.
func controlSocket(folder, name string) string {
	base := filepath.Join(folder, name) + "."
	if pid, err := os.ReadFile(base + "pid"); !errors.Is(err, os.ErrNotExist) {
		return base + strings.TrimSpace(string(pid)) + ".ctl" // which is not there if the file cannot be read
	}
	sockets, _ := filepath.Glob(base + "*ctl") // an odd folder's name only matches nothing
	return newest(sockets)
}

// newest returns "" if none of them exists.
func newest(sockets []string) (socket string) {
	var latest time.Time
	for _, path := range sockets {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) {
			socket, latest = path, info.ModTime()
		}
	}
	return socket
}

func (d daemon) ask(ctx context.Context, patience time.Duration, command string) (answer string, err error) {
	switch {
	case d.remote != nil:
		answer, err = d.askThroughAppctl(ctx, patience, command)
	case d.socket != "":
		answer, err = d.askSocket(ctx, patience, command)
	case d.home != "":
		err = errStopped
	default:
		err = os.ErrNotExist
	}
	return strings.TrimSpace(answer), err
}

// lockedElsewhere is how appctl refuses a pid file whose daemon runs in another pid namespace.
var lockedElsewhere = regexp.MustCompile(`(?s)for pid (\d+)\W+being deleted by .* pidfile "(/[\w./-]+)\.pid"`)

func (d daemon) askThroughAppctl(ctx context.Context, patience time.Duration, command string) (string, error) {
	suite, _, _ := strings.Cut(d.name, "-")
	timeout := fmt.Sprint("--timeout=", math.Ceil(patience.Seconds()))
	appctl := func(target string) (string, error) {
		return d.remote.Output(ctx, suite+"-appctl", timeout, "-t", target, command)
	}
	stored, _ := d.targets.Load(d.name)
	socket, _ := stored.(string)
	answer, err := appctl(cmp.Or(socket, d.name))
	if socket != "" && strings.Contains(fmt.Sprint(err), "cannot connect to") { // it has been restarted, or is gone
		d.targets.Delete(d.name)
		answer, err = appctl(d.name)
	}
	if found := lockedElsewhere.FindStringSubmatch(fmt.Sprint(err)); found != nil {
		socket = found[2] + "." + found[1] + ".ctl"
		d.targets.Store(d.name, socket)
		answer, err = appctl(socket)
	}
	switch {
	case err == nil:
		return answer, nil
	case strings.Contains(err.Error(), "being deleted by"): // it runs, but its socket's name is unfit for a command
	case strings.Contains(err.Error(), "(No such process)"): // nobody holds the pid file's lock
		return "", errStopped
	case strings.Contains(err.Error(), `"`+d.home+"/"+d.name+`.pid" (No such file`):
		return "", errStopped
	case strings.Contains(err.Error(), "(Alarm clock)"):
		return "", errNoAnswer
	}
	return "", err
}

func (d daemon) askSocket(parent context.Context, patience time.Duration, command string) (string, error) {
	ctx, cancel := context.WithTimeout(parent, patience)
	defer cancel()
	conn, err := unixsocket.Dial(ctx, d.socket)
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
	var reply struct {
		Result string
		Error  json.RawMessage
	}
	_, err = fmt.Fprintf(conn, `{"id":0,"method":%q,"params":[]}`, command)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, 4096)).Decode(&reply)
	}
	if err != nil && parent.Err() == nil && ctx.Err() != nil {
		return "", errNoAnswer
	}
	if err == nil && cmp.Or(string(reply.Error), "null") != "null" {
		return "", errRefused
	}
	return reply.Result, err
}

// A process is what /proc says of a daemon: nothing, from another pid namespace.
type process struct {
	suspended bool
	// used is its processor time.
	used time.Duration
}

func (d daemon) process() process {
	const state, userTime, systemTime = 0, 11, 12 // of the fields after the name; see proc_pid_stat(5)
	pid := strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(d.socket, ".ctl")), ".")
	stat, _ := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	_, rest, _ := bytes.Cut(stat, []byte(") "))
	fields := strings.Fields(string(rest))
	// A process of this namespace may have the same number.
	command, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	if pid == "" || len(fields) <= systemTime || !bytes.Contains(command, []byte(d.name)) {
		return process{}
	}
	const tick = 10 * time.Millisecond
	user, _ := strconv.Atoi(fields[userTime])
	system, _ := strconv.Atoi(fields[systemTime])
	return process{suspended: fields[state] == "T", used: time.Duration(user+system) * tick}
}
