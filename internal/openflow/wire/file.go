package wire

import (
	"errors"
	"io"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// Sniff reports whether head starts saved replies with flows or with groups.
func Sniff(head []byte) (flows, groups bool) {
	if m := message(head); len(m) >= multipartSize && m[0] == version15 && m.kind() == typeMultipartReply {
		return m.multipart() == multipartFlows, m.multipart() == multipartGroups
	}
	return false, false
}

// Decode adds saved multipart replies to bridge.
func Decode(r io.Reader, bridge *openflow.Bridge) error {
	messages, d := newFramer(r), newDecoder(bridge)
	unfinished := false
	for {
		m, err := messages.next()
		switch {
		case errors.Is(err, io.EOF) && !unfinished:
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			bridge.Damage = append(bridge.Damage, "the saved OpenFlow replies end before the last one")
			return nil
		case err != nil:
			return err
		case m[0] != version15:
			return malformed("header")
		case m.kind() != typeMultipartReply:
			continue
		case m.multipart() == multipartFlows:
			err = d.flows(m.entries())
		case m.multipart() == multipartGroups:
			err = d.groups(m)
		}
		if err != nil {
			return err
		}
		unfinished = m.hasMore()
	}
}
