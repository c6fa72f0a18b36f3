package live

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/digitalocean/go-openvswitch/ovs"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
)

// A Probe is a packet for ofproto/trace.
type Probe struct {
	Port     int
	MAC      string
	Source   netip.Addr
	To       netip.AddrPort
	Protocol string
}

// A Traced is where ofproto/trace took a probe.
type Traced struct {
	// Group is the first that it reached, or empty.
	Group string
	// Rejected is set if it went to the controller to be rejected or to raise an event.
	Rejected bool
}

var (
	tracedGroup = regexp.MustCompile(`(?m)^\s+group:(\d+)`)
	tracedPunt  = regexp.MustCompile(`controller\(userdata=00\.00\.00\.(16|0f)`)
)

// Trace runs ofproto/trace. Without a packet's bytes, that changes nothing on the bridge.
func (l *Live) Trace(ctx context.Context, bridge string, p Probe) (Traced, error) {
	if err := exec.Plain("bridge", bridge); err != nil {
		return Traced{}, err
	}
	node := l.Tools()
	var output string
	var runErr error
	client := ovs.New(ovs.Exec(func(program string, args ...string) ([]byte, error) {
		output, runErr = node.Output(ctx, slices.Concat([]string{program, node.TimeoutFlag()}, args)...)
		return []byte(output), runErr
	}))

	protocol, from := p.Protocol, p.Source.String()
	source, destination := ovs.NetworkSource(from), ovs.NetworkDestination(p.To.Addr().String())
	if p.To.Addr().Is6() {
		protocol += "6"
		source, destination = ovs.IPv6Source(from), ovs.IPv6Destination(p.To.Addr().String())
	}
	const someRouter, somePort = "02:00:00:00:00:01", "40000"
	_, err := client.App.ProtoTrace(bridge, ovs.Protocol(protocol), []ovs.Match{
		ovs.InPortMatch(p.Port), ovs.DataLinkSource(p.MAC), ovs.DataLinkDestination(someRouter),
		source, destination, ovs.NetworkTTL(64),
		ovs.FieldMatch(p.Protocol+"_src", somePort), ovs.FieldMatch(p.Protocol+"_dst", fmt.Sprint(max(p.To.Port(), 1))),
	})
	// go-openvswitch cannot parse every field of a trace that has run, and
	// the two facts that we need are plain in its text.
	if runErr != nil {
		return Traced{}, runErr
	} else if output == "" {
		return Traced{}, fmt.Errorf("ofproto/trace printed nothing: %w", err)
	}
	group, punt := tracedGroup.FindStringSubmatchIndex(output), tracedPunt.FindStringIndex(output)
	puntedFirst := group != nil && punt != nil && punt[0] < group[0]
	if group != nil && !puntedFirst {
		return Traced{Group: output[group[2]:group[3]]}, nil
	}
	return Traced{Rejected: punt != nil}, nil
}
