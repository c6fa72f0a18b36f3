package ovntest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

func (n *Node) controlSocket(daemon Daemon) (string, error) {
	host := n.host(daemon)
	p := host.daemons[daemon]
	switch {
	case p == nil:
		return "", errors.New("it was never started")
	case p.argv[0] == "ovsdb-server":
		return host.path(string(daemon) + ".ctl"), nil
	}
	return host.path(fmt.Sprintf("%s.%d.ctl", filepath.Base(p.argv[0]), p.cmd.Process.Pid)), nil
}

func (n *Node) tryControl(daemon Daemon, command string, args ...string) (string, error) {
	socket, err := n.controlSocket(daemon)
	if err != nil {
		return "", err
	}
	return call[string](socket, command, append([]string{}, args...))
}

// call makes one JSON-RPC request. It spares a process for each of the many
// commands that send a packet, and has no limit on a transaction's size.
func call[Result, Param any](socket, method string, params []Param) (result Result, err error) {
	c, err := dialRPC(socket)
	if err != nil {
		return result, err
	}
	defer c.Close()
	return ask[Result](c, method, params)
}

// An rpcConn serves one request after another.
type rpcConn struct {
	net.Conn
	replies *json.Decoder
}

func dialRPC(socket string) (rpcConn, error) {
	conn, err := unixsocket.Dial(context.Background(), socket)
	if err != nil {
		return rpcConn{}, err
	}
	return rpcConn{conn, json.NewDecoder(conn)}, nil
}

func ask[Result, Param any](c rpcConn, method string, params []Param) (result Result, err error) {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return result, err
	}
	request := struct {
		ID     int     `json:"id"`
		Method string  `json:"method"`
		Params []Param `json:"params"`
	}{1, method, params}
	if err := json.NewEncoder(c).Encode(request); err != nil {
		return result, err
	}
	var reply struct {
		Result Result           `json:"result"`
		Error  *json.RawMessage `json:"error"`
	}
	if err := c.replies.Decode(&reply); err != nil {
		return result, err
	}
	if reply.Error != nil {
		return result, errors.New(string(*reply.Error))
	}
	return reply.Result, nil
}
