package kernel

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// servedPort is where every pod answers with its name, by TCP and by UDP.
const servedPort = 8080

// A pod is a network namespace, which one thread holds. Its veth has its name on the host.
type pod struct {
	ovntest.Pod
	jobs chan func()
}

func startPod(t *testing.T, port ovntest.Pod) *pod {
	t.Helper()
	p := &pod{Pod: port, jobs: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good: the daemons that this thread started would end with it
		for job := range p.jobs {
			job()
		}
	}()
	var thread int
	require.NoError(t, p.inside(func() error {
		thread = syscall.Gettid()
		return syscall.Unshare(syscall.CLONE_NEWNET)
	}))
	ip := p.IPv4.As4()
	require.NoError(t, ipBatch(
		fmt.Sprintf("link add %s up type veth peer name eth0 address 0a:58:0a:f4:%02x:%02x netns %d",
			p.Name, ip[2], ip[3], thread)))
	require.NoError(t, p.inside(func() error {
		return ipBatch("link set eth0 up",
			fmt.Sprintf("address add %s/24 dev eth0", p.IPv4), "route add default via 10.244.1.1",
			fmt.Sprintf("address add %s/64 dev eth0 nodad", p.IPv6), "route add ::/0 via fd00:1::1")
	}))
	require.NoError(t, p.inside(p.serve))
	return p
}

func ipBatch(commands ...string) error {
	cmd := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}

// inside runs a job in the namespace. The sockets and processes that it makes stay there.
func (p *pod) inside(job func() error) error {
	result := make(chan error)
	p.jobs <- func() { result <- job() }
	return <-result
}

func (p *pod) backend() string { return netip.AddrPortFrom(p.IPv4, servedPort).String() }

func (p *pod) backend6() string { return netip.AddrPortFrom(p.IPv6, servedPort).String() }

// serve names each address, since Go finds out only once, in one namespace, whether a socket can take both.
func (p *pod) serve() error {
	for _, ip := range []netip.Addr{p.IPv4, p.IPv6} {
		address := netip.AddrPortFrom(ip, servedPort)
		streams, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if err != nil {
			return err
		}
		datagrams, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
		if err != nil {
			return err
		}
		go p.answerStreams(streams)
		go p.answerDatagrams(datagrams)
	}
	return nil
}

func (p *pod) answerStreams(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			for _, err := conn.Read(make([]byte, 1)); err == nil; _, err = conn.Read(make([]byte, 1)) {
				_, _ = io.WriteString(conn, p.Name) // the client notices
			}
		}()
	}
}

func (p *pod) answerDatagrams(conn net.PacketConn) {
	for {
		if _, client, err := conn.ReadFrom(make([]byte, 1)); err == nil {
			_, _ = conn.WriteTo([]byte(p.Name), client) // the client notices
		}
	}
}

// answerTime is how long an answer may take before it counts as lost.
const answerTime = 3 * time.Second

func (p *pod) dial(protocol, address string) (conn net.Conn, err error) {
	err = p.inside(func() error {
		conn, err = (&net.Dialer{Timeout: answerTime}).Dial(protocol, address)
		return err
	})
	return conn, err
}

// connect returns the name of the pod that answers a new connection.
func (p *pod) connect(protocol, address string) (string, error) {
	conn, err := p.dial(protocol, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return ask(conn)
}

func ask(conn net.Conn) (string, error) {
	if err := conn.SetDeadline(time.Now().Add(answerTime)); err != nil {
		return "", err
	}
	if _, err := conn.Write([]byte{0}); err != nil {
		return "", err
	}
	name := make([]byte, 16)
	n, err := conn.Read(name)
	return string(name[:n]), err
}
