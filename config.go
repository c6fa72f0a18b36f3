package ovnverify

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/run"
)

// The defaults of a Config.
const (
	DefaultTimeout = 30 * time.Second
	DefaultSettle  = 10 * time.Second
	// DefaultGatewaySettle is for a fault of a gateway bridge. ovnkube-node
	// rewrites that bridge every 15 seconds, and may miss one turn.
	DefaultGatewaySettle = 35 * time.Second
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
	// Pod, as "namespace/name" or its address, means the node that runs it.
	Node, Pod string
	// Kubernetes says whether to compare with Services, and how to reach the cluster.
	Kubernetes Kubernetes

	// From reads saved evidence instead of a live node: files, folders and
	// archives, recognised by content.
	From []string
	// Exec reads a live node through the tools that are on it. Addresses and
	// TLS files are then the node's own.
	Exec ExecFunc
	// Peers has the way into other nodes, by host name, for a [Trace] to read those that
	// its packets reach without kubectl. It may have the client's node too.
	Peers map[string]ExecFunc
	// ControllerLog is a file with ovn-controller's log, for a report to quote
	// and Capture to keep the relevant lines of.
	ControllerLog string

	// Target narrows the verdict of Check and CheckCluster to anything that [Explain] takes,
	// such as a Service's DNS name or a NodePort. It goes in place of Service and VIP.
	Target string
	// Service narrows the verdict to a Kubernetes Service, as "namespace/name",
	// or to an Octavia load balancer's id.
	Service string
	// VIP narrows it to "address" or "address:port".
	VIP string
	// Protocol is that of a [Trace]'s target: "tcp", "udp" or "sctp". The default is the Service's, or else TCP.
	Protocol string
	// All lists the healthy VIPs in the report too.
	All bool
	// Audit adds an [Audit] of the whole bridge to a check, whatever Service and VIP are.
	Audit bool
	// Baseline keeps the errors that a node had earlier out of the verdicts of
	// Check, Audit, CheckCluster, ExpectConsistent and ExpectAudited.
	Baseline *Baseline
	// Trace makes Explain ask ofproto/trace for a second opinion, which needs ovs-appctl.
	Trace bool
	// Conntrack reads all tracked connections, even where that holds up ovs-vswitchd. Without it, they
	// are read only from the kernel itself, which takes root on the node, or else only those of Pod.
	Conntrack bool

	// Timeout bounds each read of a live source. Zero means DefaultTimeout.
	Timeout time.Duration
	// Settle is how long a mismatch must last to be a fault. Zero means DefaultSettle, or
	// DefaultGatewaySettle on a gateway bridge; see also OneSample. A healthy node is sampled once.
	Settle time.Duration
	// Settling, if set, is called before each wait for another sample.
	Settling func(mismatches int, waited time.Duration)
	// Waiting, if set, is told why as a wait begins that has a reason of its own, such as a gateway bridge's.
	Waiting func(reason string)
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
// It may pass argv on as it is, or join it for a shell as ssh does. The program
// is often sh, which runs several tools; if that fails, each is run by itself.
type ExecFunc func(ctx context.Context, argv []string, stdout io.Writer) error

// Command returns an ExecFunc that puts a prefix before each program, such as
// "kubectl", "exec", "-n", namespace, pod, "--".
func Command(prefix ...string) ExecFunc { return ExecFunc(exec.Command(prefix)) }

// internal fills in the defaults.
func (c Config) internal() run.Config {
	k := c.Kubernetes
	config := run.Config{
		NB: c.NB, SB: c.SB, OVS: c.OVS, Bridge: c.Bridge, Chassis: c.Chassis, TLS: live.TLS(c.TLS),
		Node: c.Node, Pod: c.Pod, From: c.From, Exec: exec.Func(c.Exec), ControllerLog: c.ControllerLog,
		Peers: internalExecs(c.Peers),
		Kubernetes: run.Kubernetes{
			Require: k.Require, Skip: k.Skip, Objects: k.Objects,
			Kubectl: k.Kubectl, Kubeconfig: k.Kubeconfig, Context: k.Context, Exec: exec.Func(k.Exec),
			Namespace: k.Namespace, Selector: k.Selector, Container: k.Container,
		},
		Named: c.Target, Service: c.Service, VIP: c.VIP, All: c.All, Audit: c.Audit,
		Trace: c.Trace, Conntrack: c.Conntrack,
		Timeout: cmp.Or(c.Timeout, DefaultTimeout), Settle: max(cmp.Or(c.Settle, DefaultSettle), 0),
		GatewaySettle: max(cmp.Or(c.Settle, DefaultGatewaySettle), 0),
		Settling:      c.Settling, Waiting: c.Waiting, Logger: c.Logger,
	}
	if c.Baseline != nil {
		config.Baseline = c.Baseline.findings
	}
	return config
}

func internalExecs(byNode map[string]ExecFunc) map[string]exec.Func {
	converted := make(map[string]exec.Func, len(byNode))
	for name, enter := range byNode {
		converted[name] = exec.Func(enter)
	}
	return converted
}
