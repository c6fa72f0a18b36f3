// Package unixsocket reaches a Unix socket by a path of any length, as Open
// vSwitch's tools do. A socket's address holds only about 100 bytes.
package unixsocket

import (
	"context"
	"net"
	"path/filepath"
)

// longest is what an address holds on every system. Linux allows 107 bytes.
const longest = 103

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	short, release, err := Shorten(path)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", short)
}

// Shorten returns a path to the same place that fits in an address. It is valid
// in this process, until release is called. The socket need not exist yet.
func Shorten(path string) (short string, release func(), err error) {
	folder, name := filepath.Split(path)
	if len(path) <= longest || folder == "" {
		return path, func() {}, nil
	}
	alias, release, err := aliasFor(folder)
	if err != nil {
		return "", nil, err
	}
	return alias + "/" + name, release, nil
}
