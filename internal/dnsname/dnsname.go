// Package dnsname reads the names by which programs in a Kubernetes cluster
// reach a Service or a pod. It asks no server.
package dnsname

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

var (
	labelsOnly   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)+$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

// Target turns a DNS name or a URL into "namespace/name" or an address, and keeps
// its port. It returns any other text as it is.
//
//	web.demo, web.demo.svc.cluster.local:80   demo/web, demo/web:80
//	https://web.demo.svc/healthz              demo/web:443
//	db-0.db.shop.svc                          shop/db-0, a headless Service's pod
//	10-244-1-3.demo.pod.cluster.local         10.244.1.3
//
// A load balancer or a port may have a name of the first form too, so try those first.
func Target(text string) string {
	host, port := split(text)
	target, ok := resolve(strings.ToLower(strings.TrimSuffix(host, ".")))
	switch {
	case !ok:
		return text
	case port == "":
		return target
	}
	return net.JoinHostPort(target, port)
}

func split(text string) (host, port string) {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		if u.Port() == "" {
			return u.Hostname(), defaultPorts[u.Scheme]
		}
		return u.Hostname(), u.Port()
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		return host, port
	}
	return text, ""
}

func resolve(host string) (target string, ok bool) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, true
	}
	if !labelsOnly.MatchString(host) {
		return "", false
	}
	// What follows "svc" or "pod" is the cluster's domain, which can be any.
	labels := strings.Split(host, ".")
	is := func(i int, label string) bool { return i < len(labels) && labels[i] == label }
	address, isAddress := dashedAddress(labels[0])
	switch {
	case len(labels) == 2, is(2, "svc"):
		return labels[1] + "/" + labels[0], true
	case is(2, "pod"), is(3, "svc") && isAddress:
		return address, isAddress
	case is(3, "svc"):
		return labels[2] + "/" + labels[0], true
	}
	return "", false
}

// dashedAddress reads a label such as "10-244-1-3" or "fd00--3".
func dashedAddress(label string) (address string, ok bool) {
	for _, separator := range []string{".", ":"} {
		if addr, err := netip.ParseAddr(strings.ReplaceAll(label, "-", separator)); err == nil {
			return addr.String(), true
		}
	}
	return "", false
}
