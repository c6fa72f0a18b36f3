package run

import (
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
)

// TracerAmong returns a Tracer of nodes that are open already, all live or all of one bundle.
// Each query must name its Node.
func TracerAmong(config Config, nodes map[string]*Node) *Tracer {
	f := &fleet{Config: config, opened: nodes}
	f.Peers = map[string]exec.Func{}
	for name, n := range nodes {
		f.objects = n.Objects
		if n.Saved != nil {
			f.bundle, f.saved = n.Saved.Bundle(), append(f.saved, n.Saved)
		} else {
			f.Peers[name] = n.Exec
		}
	}
	return &Tracer{fleet: f, read: map[*Node]*evidence.Evidence{}}
}
