package ovntest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
)

// A Daemon names one of a node's processes, and its log and control socket.
type Daemon string

// The daemons that Start runs.
const (
	NorthboundDB Daemon = "nb"
	SouthboundDB Daemon = "sb"
	LocalDB      Daemon = "db"
	Northd       Daemon = "ovn-northd"
	Controller   Daemon = "ovn-controller"
	Switch       Daemon = "ovs-vswitchd"
)

type process struct {
	argv   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Spawn starts an OVN or Open vSwitch daemon of the caller's own, such as a
// further ovsdb-server, and waits until it answers. It ends with the node.
func (n *Node) Spawn(daemon Daemon, program string, args ...string) {
	n.t.Helper()
	n.Stop(daemon)
	base := n.path(string(daemon))
	p := &process{argv: append([]string{program}, args...), exited: make(chan struct{})}
	flags := []string{"--no-chdir", "-vconsole:off", "-vsyslog:off", "--pidfile=" + base + ".pid", "--log-file=" + base + ".log"}
	if program == "ovsdb-server" {
		flags = append(flags, "--unixctl="+base+".ctl")
	}
	p.cmd = n.Command(context.Background(), program, append(flags, args...)...)
	p.cmd.SysProcAttr = dieWithParent()
	if err := p.cmd.Start(); err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}
	n.daemons[daemon] = p
	go func() {
		_ = p.cmd.Wait() // being killed is the normal end
		close(p.exited)
	}()
	n.waitFor(string(daemon), func() error {
		if !n.Running(daemon) {
			n.t.Fatalf("ovntest: %s exited at once: %v", daemon, p.cmd.ProcessState)
		}
		_, err := n.tryControl(daemon, "version")
		return err
	})
	if program == "ovsdb-server" { // its first answer comes before it listens, or lists its databases
		n.Control(daemon, "version")
	}
}

// host returns the node that runs daemon.
func (n *Node) host(daemon Daemon) *Node {
	if n.central.zoned {
		return n
	}
	if n.daemons[daemon] == nil && n.central.daemons[daemon] != nil && daemon != LocalDB && daemon != Switch && daemon != Controller {
		return n.central
	}
	return n
}

// Running reports whether daemon is alive.
func (n *Node) Running(daemon Daemon) bool {
	p := n.host(daemon).daemons[daemon]
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Stop kills daemon, which leaves its flows and records as they are.
func (n *Node) Stop(daemon Daemon) {
	n.t.Helper()
	host := n.host(daemon)
	if p := host.daemons[daemon]; p != nil {
		p.kill()
		if err := os.Remove(host.path(string(daemon) + ".pid")); err != nil && !errors.Is(err, os.ErrNotExist) {
			n.t.Fatalf("ovntest: %v", err)
		}
	}
}

// Restart stops daemon if it runs, and starts it again.
func (n *Node) Restart(daemon Daemon) {
	n.t.Helper()
	host := n.host(daemon)
	p := host.daemons[daemon]
	if p == nil {
		n.t.Fatalf("ovntest: no daemon %q was started", daemon)
		return
	}
	host.Spawn(daemon, p.argv[0], p.argv[1:]...)
}

// Pause makes [Controller] or [Northd] ignore changes until Resume.
func (n *Node) Pause(daemon Daemon) {
	n.t.Helper()
	n.Control(daemon, pausePrefix(daemon)+"pause")
}

// Resume ends a Pause.
func (n *Node) Resume(daemon Daemon) {
	n.t.Helper()
	n.Control(daemon, pausePrefix(daemon)+"resume")
}

func pausePrefix(daemon Daemon) string {
	if daemon == Controller {
		return "debug/"
	}
	return ""
}

// Control sends daemon a command, as ovs-appctl does, and returns the answer.
func (n *Node) Control(daemon Daemon, command string, args ...string) string {
	n.t.Helper()
	out, err := n.tryControl(daemon, command, args...)
	if err != nil {
		n.t.Fatalf("ovntest: %s: %s %s: %v", daemon, command, strings.Join(args, " "), err)
	}
	return out
}
