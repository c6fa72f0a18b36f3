package part

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// readGateways reads the bridges of ovn-bridge-mappings. The rest of the check can do without one that refuses.
func readGateways(ctx context.Context, s *Sample, node Node) error {
	if err := s.Await(Local); err != nil {
		return err
	}
	names := s.GatewayNames()
	bridges, failures := make([]*openflow.Bridge, len(names)), make([]error, len(names))
	readers := make([]func(context.Context), len(names))
	for i, name := range names {
		bridges[i] = openflow.NewBridge()
		readers[i] = func(ctx context.Context) { failures[i] = node.ReadBridge(ctx, name, bridges[i], s.mostBackends) }
	}
	exec.Together(ctx, readers...)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	read, unread := map[string]*openflow.Bridge{}, map[string]string{}
	for i, name := range names {
		if failures[i] != nil {
			unread[name] = failures[i].Error()
		} else {
			read[name] = bridges[i]
		}
	}
	if len(unread) > 0 {
		s.UnreadBridges = unread
	}
	return s.addBridges(read)
}

func loadGateways(ctx context.Context, s *Sample, files Files) error {
	if err := s.Await(Local); err != nil {
		return err
	}
	read := map[string]*openflow.Bridge{}
	var notes []string
	for _, name := range s.GatewayNames() {
		bridge, more, err := files.Bridge(ctx, name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			bridge = openflow.NewBridge()
			bridge.Garbled, bridge.Damage = true, []string{err.Error()}
		case bridge == nil:
			continue
		}
		read[name], notes = bridge, append(notes, more...)
	}
	if err := s.addBridges(read); err != nil {
		return err
	}
	s.Notes = append(s.Notes, notes...)
	return nil
}

// addBridges waits for the integration bridge's reader, which writes the same fields.
func (s *Sample) addBridges(bridges map[string]*openflow.Bridge) error {
	if err := s.Await(Flows); err != nil {
		return err
	}
	for name, bridge := range bridges {
		s.AddBridge(name, bridge)
	}
	return nil
}

// GatewayFiles names a gateway bridge's files in a capture.
func GatewayFiles(bridge string) (flows, groups string) {
	return "gateway/" + bridge + ".flows", "gateway/" + bridge + ".groups"
}

func writeGateways(e *evidence.Evidence) map[string]Writer {
	files := map[string]Writer{}
	for name, bridge := range e.GatewayBridges() {
		flows, groups := GatewayFiles(name)
		files[flows], files[groups] = bridge.WriteFlows, bridge.WriteGroups
	}
	return files
}
