package ovsdb

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// An Endpoint is one member of an address list.
type Endpoint struct {
	Method string // unix, tcp or ssl
	Target string // a path, or host:port
}

func (e Endpoint) String() string { return e.Method + ":" + e.Target }

// ParseAddress reads a comma-separated list as OVN's tools do. It also takes a
// bare path, and the "ssl://host:port" that ovn-kubernetes writes.
func ParseAddress(address string) ([]Endpoint, error) {
	var endpoints []Endpoint
	for part := range strings.SplitSeq(address, ",") {
		part = strings.TrimSpace(part)
		method, target, _ := strings.Cut(part, ":")
		switch {
		case part == "" || method == "cid":
			continue
		case strings.HasPrefix(part, "/"), strings.HasPrefix(part, "."):
			method, target = "unix", part
		case method == "tcp" || method == "ssl":
			var ok bool
			target, ok = hostPort(strings.TrimPrefix(target, "//"))
			if !ok {
				return nil, fmt.Errorf("bad address %q: write %s:HOST:PORT, with brackets around IPv6", part, method)
			}
		case method != "unix" || target == "":
			return nil, fmt.Errorf("bad address %q: write unix:PATH, tcp:HOST:PORT or ssl:HOST:PORT", part)
		}
		endpoints = append(endpoints, Endpoint{method, target})
	}
	if len(endpoints) == 0 {
		return nil, fmt.Errorf("bad address %q: it names no server", address)
	}
	return endpoints, nil
}

func hostPort(s string) (string, bool) {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port, err = net.SplitHostPort(s + ":6640")
	}
	_, portErr := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), err == nil && portErr == nil && host != ""
}
