package live

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// controllerPatience is short, since a stuck ovn-controller is a usual reason to be run.
const controllerPatience = 2 * time.Second

// controllerRelease asks the running ovn-controller for its release. It returns
// "" if that does not answer, which only makes a remedy less sure.
func (l *Live) controllerRelease(ctx context.Context) string {
	var answer string // such as "ovn-controller 23.03.1\nOpen vSwitch Library 3.1.0"
	if l.Remote != nil {
		answer, _ = l.Remote.Output(ctx, "ovn-appctl", "--timeout=2", "-t", "ovn-controller", "version")
	} else {
		answer = askVersion(ctx, l.controllerSocket())
	}
	first, _, _ := strings.Cut(answer, "\n")
	return first[strings.LastIndexByte(first, ' ')+1:]
}

// controllerSocket finds the control socket by the pid file, as ovn-appctl does.
func (l *Live) controllerSocket() string {
	for _, address := range l.localSockets(central[tables.SouthboundDB]) {
		base := filepath.Join(filepath.Dir(strings.TrimPrefix(address, "unix:")), "ovn-controller.")
		if pid, err := os.ReadFile(base + "pid"); err == nil {
			return base + strings.TrimSpace(string(pid)) + ".ctl"
		}
	}
	return ""
}

func askVersion(ctx context.Context, socket string) string {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return ""
	}
	defer conn.Close()
	var reply struct{ Result string }
	// Any failure leaves the reply empty.
	_ = conn.SetDeadline(time.Now().Add(controllerPatience))
	_, _ = io.WriteString(conn, `{"id":0,"method":"version","params":[]}`)
	_ = json.NewDecoder(io.LimitReader(conn, 4096)).Decode(&reply)
	return reply.Result
}
