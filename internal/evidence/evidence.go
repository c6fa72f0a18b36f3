// Package evidence has the one type for what was collected from a node, and
// says how complete it is. Each [Source] fills it, by the table in package part.
// It lies below everything that decides.
package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Evidence is one sample of one node. Only Intent is never nil. Whoever took
// the sample may add to it between judgements; the checks only read it.
type Evidence struct {
	// Northbound, Southbound and Local are the rows as they were read. They
	// are absent where an importer built the values below by itself.
	Northbound, Southbound *ovsdb.Snapshot
	Local                  localdb.DB
	// DatapathRows are the southbound rows of the local datapaths, which come
	// with AuditRows. OwnerRows are the Owners.
	DatapathRows, OwnerRows *ovsdb.Snapshot
	// PolicyRows are absent unless Policy is collected.
	PolicyRows PolicyRows
	// DeliveryFlows has the rows of tables.DeliveryFlows, which come with all logical
	// flows if Wiring is collected. It is nil until they are read.
	DeliveryFlows *ovsdb.Snapshot
	// FlowsAtHand is set if the source holds all logical flows as they were when
	// the rest was read, so that asking for them costs no server anything.
	FlowsAtHand bool
	// Bridges are all that were read, by name. Each has its own coverage; see [CoverageOf].
	Bridges map[string]*openflow.Bridge
	// UnreadBridges says of each gateway bridge that could not be read why.
	UnreadBridges map[string]string

	Intent     *ovnnb.Intent
	Placement  *ovnsb.Placement
	Interfaces []ovnsb.Interface
	// Bridge is the integration bridge, which has the BridgeName.
	Bridge *openflow.Bridge

	// Connections is nil unless they are Collected.
	Connections *conntrack.Table

	// Kubernetes may be of an earlier sample, unless it is Collected. If it
	// could not be read, KubernetesError says why.
	Kubernetes      *kube.Objects
	KubernetesError string
	// KubernetesRequired is set if the verdict cannot be OK without it.
	KubernetesRequired bool

	Chassis, BridgeName string
	Access              Access
	// Time is when the node was read or, for files that do not say, when their databases last changed.
	Time time.Time
	Daemons
	// Log has the lines of ovn-controller's log that tell of failures.
	Log   []string
	Notes []string
	// Asides are those of the Notes that few readers need.
	Asides []string

	// Collected is what the source was asked for and could give.
	Collected Needs
	// Skewed says that one database may lack changes that the other reflects.
	Skewed  bool
	Moments Moments
	// EarlyDump is nil unless the databases changed after the bridge was saved.
	EarlyDump *EarlyDump
	// Settling is what further samples had shown when a capture was made.
	Settling Settling
}

// Settling lets a capture, which has one sample, give the report that several gave.
type Settling struct {
	// Converging were still in flight.
	Converging []FindingID `json:"converging,omitempty"`
	// NorthdWorked are those that the bridge is to blame for after all, since their logical flow kept changing.
	NorthdWorked []FindingID `json:"northd_worked,omitempty"`
	// Unsettled had no time to be sampled again.
	Unsettled []FindingID `json:"unsettled,omitempty"`
}

// A FindingID is what stays of a finding while load balancers are replaced
// and its cause moves from layer to layer.
type FindingID struct {
	Protocol    string `json:"protocol,omitempty"`
	VIP         string `json:"vip,omitempty"`
	Datapath    string `json:"datapath,omitempty"`
	DatapathKey uint64 `json:"datapath_key,omitempty"`
	Key         string `json:"key,omitempty"`
}

// DecodeIntent fills Intent from its rows, unless that is done.
func (e *Evidence) DecodeIntent() {
	switch {
	case e.Intent != nil:
	case e.Northbound == nil:
		e.Intent = &ovnnb.Intent{} // an audit needs none
	default:
		e.Intent = hook.Convert[*ovnnb.Intent](e.Northbound)
	}
}

// Decode is a source's last step: it fills the values from the rows, and
// resolves the chassis. named says that the user gave its name.
func (e *Evidence) Decode(named bool) (err error) {
	e.DecodeIntent()
	if e.Southbound != nil {
		e.DecodePlacement()
	}
	e.Interfaces = e.Local.Interfaces(e.BridgeName)
	e.Chassis, err = e.resolveChassis(named)
	return err
}

// DecodePlacement fills Placement from its rows.
func (e *Evidence) DecodePlacement() {
	e.Placement = hook.Convert[*ovnsb.Placement](e.Southbound)
	e.Placement.AllFlows = e.Collected.Has(LogicalFlows)
	if e.Collected.Has(LogicalFlows | Wiring) {
		e.DeliveryFlows = e.Southbound
	}
}

// AddBridge holds a bridge under its name. Copies of e keep the bridges that they had.
func (e *Evidence) AddBridge(name string, bridge *openflow.Bridge) {
	bridges := map[string]*openflow.Bridge{}
	maps.Copy(bridges, e.Bridges)
	bridges[name], e.Bridges = bridge, bridges
	if name == e.BridgeName {
		e.Bridge = bridge
	}
}

// AllNotes returns the notes on e and on its databases.
func (e *Evidence) AllNotes() []string {
	notes := slices.Clone(e.Notes)
	for _, s := range []*ovsdb.Snapshot{e.Northbound, e.Southbound, e.Local.Snapshot} {
		if s != nil {
			notes = append(notes, s.Notes...)
		}
	}
	return notes
}
