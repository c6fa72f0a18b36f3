// Package run checks one node: it reads a sample, judges it, reads what more
// the checks ask for, judges again, and repeats that until each mismatch has
// cleared or lasted. Packages watch and cluster are built on its [Node].
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Config is an ovnverify.Config, which describes its fields, with the defaults filled in.
type Config struct {
	NB, SB, OVS     string
	Bridge, Chassis string
	TLS             live.TLS

	Node, Pod  string
	Kubernetes Kubernetes

	From          []string
	Exec          exec.Func
	Peers         map[string]exec.Func
	ControllerLog string

	// Named is the public Target, which only a sample can resolve.
	Named        string
	Service, VIP string
	All, Audit   bool
	Baseline     report.Baseline
	Trace        bool
	Conntrack    bool

	Timeout time.Duration
	// Settle is zero if one sample decides.
	Settle, GatewaySettle time.Duration
	Waiting               func(reason string)
	Settling              func(mismatches int, waited time.Duration)
	Logger                *slog.Logger
}

// Target is what the config asks about.
func (c Config) Target() expect.Target {
	return expect.Target{Service: c.Service, VIP: endpoint.Parse(c.VIP), Client: c.Pod}
}

// Narrows reports whether the config asks about less than the whole node.
func (c Config) Narrows() bool { return c.Named != "" || c.Target().Narrows() }

// Key returns the "namespace/name" of the Service or pod that is asked about, if it is one.
func (c Config) Key() string {
	if key, _, _ := strings.Cut(dnsname.Target(c.Named), ":"); kubectl.IsKey(key) {
		return key
	}
	return c.Service
}

// SayGatewayWait tells the caller why a finding of a gateway bridge takes longer than any other.
func (c Config) SayGatewayWait() {
	if c.Waiting != nil {
		const reason = "a fault of the gateway bridge must last %s, since ovnkube-node rewrites its flows every 15s"
		c.Waiting(fmt.Sprintf(reason, c.GatewaySettle))
	}
}

// Log returns a logger that is never nil.
func (c Config) Log() *slog.Logger { return cmp.Or(c.Logger, slog.New(slog.DiscardHandler)) }

// Validate finds the mistakes that no second try can cure.
func (c Config) Validate() error {
	if err := c.validate(); err != nil {
		return errs.Newf(errs.ErrMistake, "%w", err)
	}
	return nil
}

func (c Config) validate() error {
	for _, address := range []string{c.NB, c.SB} {
		if _, err := ovsdb.ParseAddress(address); address != "" && err != nil {
			return err
		}
	}
	if _, err := ParseVIP(c.VIP); c.VIP != "" && err != nil {
		return err
	}
	hasTLS := c.TLS != live.TLS{}
	namesLiveNode := c.Exec != nil || cmp.Or(c.NB, c.SB, c.OVS) != "" || hasTLS
	lacksFile := c.TLS.PrivateKey == "" || c.TLS.Certificate == "" || c.TLS.CACert == ""
	switch {
	case c.Named != "" && cmp.Or(c.Service, c.VIP) != "":
		return errors.New("name a target, or a Service and a VIP, not both")
	case c.Timeout < 0:
		return errors.New("the timeout must not be negative")
	case len(c.From) > 0 && namesLiveNode:
		return errors.New("saved evidence cannot be mixed with a live node: they are from different moments")
	case hasTLS && lacksFile:
		return errors.New("TLS needs all of a private key, a certificate and a CA certificate")
	}
	return c.validateKubernetes()
}

// ParseVIP reads one as a user wrote it.
func ParseVIP(text string) (netip.AddrPort, error) {
	vip := endpoint.Parse(text)
	if !vip.IsValid() {
		return vip, errs.Newf(errs.ErrMistake,
			"bad VIP %q: write ADDRESS or ADDRESS:PORT, with brackets around IPv6 before a port", text)
	}
	return vip, nil
}

// Sleep returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Reason words an error for a report.
func Reason(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}
