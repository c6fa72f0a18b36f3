package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// The defaults of a Config.
const (
	DefaultTimeout = 30 * time.Second
	DefaultSettle  = 10 * time.Second
)

// OneSample is the Settle that judges a node by a single sample.
const OneSample time.Duration = -1

// A Config says which node to read and what to ask. The zero value checks
// all of the node that the program runs on.
type Config struct {
	// NB and SB are the databases, as OVN's tools spell them: unix:PATH,
	// tcp:HOST:PORT, ssl:HOST:PORT, or a comma-separated list. The defaults are
	// $OVN_NB_DB and $OVN_SB_DB, then the sockets in $OVN_RUNDIR, $OVS_RUNDIR
	// and the usual places, then what ovn-controller connects to.
	NB, SB string
	// OVS is the node's own database. The bridge's socket is taken to be beside it.
	OVS string
	// Bridge is the integration bridge, by name or by the path of its socket.
	// The default is the one that ovn-controller uses.
	Bridge string
	// Chassis is the node, by chassis name or host name. The default is the
	// one that its own database names.
	Chassis string
	// TLS is needed for an ssl: address.
	TLS TLS

	// Node is a Kubernetes node to read, through its pod or from saved evidence.
	// Pod, as "namespace/name", means the node that runs it.
	Node, Pod string
	// Kubernetes says whether to compare with Services, and how to reach the cluster.
	Kubernetes Kubernetes

	// From reads saved evidence instead of a live node: files, folders and
	// archives, recognised by content.
	From []string
	// Exec reads a live node through the tools that are on it. Addresses and
	// TLS files are then the node's own.
	Exec ExecFunc
	// ControllerLog is a file with ovn-controller's log, for a report to quote
	// and Capture to keep the relevant lines of.
	ControllerLog string

	// Service narrows the verdict to a Kubernetes Service, as "namespace/name",
	// or to an Octavia load balancer's id.
	Service string
	// VIP narrows it to "address" or "address:port".
	VIP string
	// All lists the healthy VIPs in the report too.
	All bool
	// Audit adds an [Audit] of the whole bridge to a check, whatever Service and VIP are.
	Audit bool
	// Baseline keeps the errors that a node had earlier out of the verdicts of
	// Check, Audit, CheckCluster, ExpectConsistent and ExpectAudited.
	Baseline *Baseline
	// Trace makes Explain ask ofproto/trace for a second opinion, which needs ovs-appctl.
	Trace bool

	// Timeout bounds each read of a live source. Zero means DefaultTimeout.
	Timeout time.Duration
	// Settle is how long a mismatch must last to be a fault. Zero means
	// DefaultSettle; see also OneSample. A healthy node is sampled once.
	Settle time.Duration
	// Settling, if set, is called before each wait for another sample.
	Settling func(mismatches int, waited time.Duration)
	// Logger gets debug messages. Nil discards them.
	Logger *slog.Logger
}

// TLS names the files that ovn-nbctl's options of the same names do. As
// there, the CACert "none" leaves the server unverified.
type TLS struct {
	PrivateKey, Certificate, CACert string
	// ServerName is the name in the server's certificate, if its address is not.
	ServerName string
	// ChainOnly verifies who signed the server's certificate and not whom it
	// names, as OVN's own tools do. Certificates without names need it.
	ChainOnly bool
}

// An ExecFunc runs a program on a node and copies its standard output to
// stdout. It should stop when ctx ends, and return an error that includes the
// standard error if the program fails. It is called from several goroutines.
// It may pass argv on as it is, or join it for a shell as ssh does.
type ExecFunc func(ctx context.Context, argv []string, stdout io.Writer) error

// Command returns an ExecFunc that puts a prefix before each program, such as
// "kubectl", "exec", "-n", namespace, pod, "--".
func Command(prefix ...string) ExecFunc { return ExecFunc(exec.Command(prefix)) }

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, DefaultTimeout) }

func (c Config) settle() time.Duration { return max(cmp.Or(c.Settle, DefaultSettle), 0) }

func (c Config) logger() *slog.Logger { return cmp.Or(c.Logger, slog.New(slog.DiscardHandler)) }

// validate finds the mistakes that no second try can cure.
func (c Config) validate() error {
	for _, address := range []string{c.NB, c.SB} {
		if _, err := ovsdb.ParseAddress(address); address != "" && err != nil {
			return err
		}
	}
	if _, err := parseVIP(c.VIP); c.VIP != "" && err != nil {
		return err
	}
	switch t := c.TLS; {
	case c.Timeout < 0:
		return errors.New("the timeout must not be negative")
	case len(c.From) > 0 && (c.Exec != nil || c.NB != "" || c.SB != "" || c.OVS != "" || t != TLS{}):
		return errors.New("saved evidence cannot be mixed with a live node: they are from different moments")
	case t != TLS{} && (t.PrivateKey == "" || t.Certificate == "" || t.CACert == ""):
		return errors.New("TLS needs all of a private key, a certificate and a CA certificate")
	}
	return c.validateKubernetes()
}

func parseVIP(text string) (netip.AddrPort, error) {
	vip := ovnnb.ParseVIP(text, "").Addr
	if !vip.IsValid() {
		return vip, fmt.Errorf("bad VIP %q: write ADDRESS or ADDRESS:PORT, with brackets around IPv6 before a port", text)
	}
	return vip, nil
}
