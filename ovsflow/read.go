package ovsflow

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/paste"
)

// Read dumps the bridge behind a management socket. An empty path means
// br-int.mgmt in $OVS_RUNDIR or /var/run/openvswitch.
func Read(ctx context.Context, socket string) (*Dump, error) {
	bridge := openflow.NewBridge()
	socket = cmp.Or(socket, cmp.Or(os.Getenv("OVS_RUNDIR"), "/var/run/openvswitch")+"/br-int.mgmt")
	if err := wire.Read(ctx, socket, bridge); err != nil {
		return nil, err
	}
	return &Dump{bridge}, nil
}

// Parse reads the output of "ovs-ofctl dump-flows" and "dump-groups", in any
// OpenFlow version's spelling, or raw OpenFlow 1.5 replies. One source may
// hold both. Prompts, margins, markup, colours and Windows encodings do no
// harm; see [Dump.Damage] for text that is cut or garbled. A source with two
// dumps of the same flows is refused.
func Parse(sources ...io.Reader) (*Dump, error) {
	bridge := openflow.NewBridge()
	for _, source := range sources {
		in := bufio.NewReader(source)
		head, _ := in.Peek(16) // an error comes again on the first read
		var err error
		if flows, groups := wire.Sniff(head); flows || groups {
			err = wire.Decode(in, bridge)
		} else {
			err = paste.Parse(in, bridge, paste.Options{})
		}
		if err != nil {
			return nil, err
		}
	}
	if _, _, ok := bridge.Span(); !ok && len(bridge.Groups) == 0 {
		return nil, errs.Newf(errs.ErrWrongSource,
			"found no flows and no groups; expected the output of ovs-ofctl dump-flows")
	}
	return &Dump{bridge}, nil
}
