package ovntest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

func (n *Node) tryControl(daemon Daemon, command string, args ...string) (string, error) {
	host := n.host(daemon)
	p := host.daemons[daemon]
	if p == nil {
		return "", errors.New("it was never started")
	}
	socket := host.path(fmt.Sprintf("%s.%d.ctl", filepath.Base(p.argv[0]), p.cmd.Process.Pid))
	if p.argv[0] == "ovsdb-server" {
		socket = host.path(string(daemon) + ".ctl")
	}
	return call[string](socket, command, append([]string{}, args...))
}

// call makes one JSON-RPC request. It spares a process for each of the many
// commands that send a packet, and has no limit on a transaction's size.
func call[Result, Param any](socket, method string, params []Param) (result Result, err error) {
	conn, err := unixsocket.Dial(context.Background(), socket)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return result, err
	}
	request := struct {
		ID     int     `json:"id"`
		Method string  `json:"method"`
		Params []Param `json:"params"`
	}{1, method, params}
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return result, err
	}
	var reply struct {
		Result Result           `json:"result"`
		Error  *json.RawMessage `json:"error"`
	}
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return result, err
	}
	if reply.Error != nil {
		return result, errors.New(string(*reply.Error))
	}
	return reply.Result, nil
}
