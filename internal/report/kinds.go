package report

import "slices"

// A Kind names what a finding found. It is also the label in the metrics, and
// the anchor of its section in docs/findings.md.
type Kind string

// The kinds. Each names the check that finds it, and its severities, the usual one first.
var (
	Punted           = kind("punted", "vip", Error)
	Dropped          = kind("dropped", "vip", Error, Warning)
	FlowMissing      = kind("flow-missing", "vip", Error, Warning)
	ConntrackMissing = kind("conntrack-missing", "vip", Error)
	BackendsDiffer   = kind("backends-differ", "vip", Error)
	GroupDiffers     = kind("group-differs", "vip", Error, Warning)
	HairpinMissing   = kind("hairpin-missing", "vip", Error)

	VIPUnreachable     = kind("vip-unreachable", "delivery", Error, Warning)
	BackendUnreachable = kind("backend-unreachable", "delivery", Error, Warning, Info)
	ReplyLost          = kind("reply-lost", "delivery", Error, Warning)
	Denied             = kind("denied", "delivery", Warning)

	StaleVIP        = kind("stale-vip", "stale", Error)
	DatapathMissing = kind("datapath-missing", "vip", Error)
	InvalidVIP      = kind("invalid-vip", "vip", Error, Warning)

	ServiceMissing = kind("service-missing", "service", Error)
	ServiceDiffers = kind("service-differs", "service", Error, Warning)
	ServiceStale   = kind("service-stale", "service", Error)
	ObjectsPartial = kind("objects-partial", "service", Warning)
	NodesDiffer    = kind("nodes-differ", "service", Error, Warning)

	DuplicateVIP  = kind("duplicate-vip", "vip", Warning, Error)
	Unattached    = kind("unattached", "config", Warning)
	SuspectConfig = kind("suspect-config", "config", Warning)
	OrphanGroup   = kind("orphan-group", "stale", Warning)

	LogicalFlowMissing = kind("logical-flow-missing", "audit", Error, Warning)
	PortFlowMissing    = kind("port-flow-missing", "audit", Error, Warning)
	StaleFlow          = kind("stale-flow", "audit", Error)
	ForeignFlow        = kind("foreign-flow", "audit", Warning)

	Converging = kind("converging", "vip", Warning)
	Unverified = kind("unverified", "vip", Warning)
	NoBackends = kind("no-backends", "vip", Info)
)

// A KindRow describes a kind.
type KindRow struct {
	Kind Kind
	// FoundBy is the check that must have run for such an error to be ruled out.
	FoundBy string
	// Severities has the usual one first, then any other that it may have.
	Severities []Severity
}

// Kinds lists every kind, in the order above.
var Kinds []KindRow

func kind(name Kind, foundBy string, severities ...Severity) Kind {
	Kinds = append(Kinds, KindRow{name, foundBy, severities})
	return name
}

// Row returns the zero row for a kind of another release.
func (k Kind) Row() KindRow {
	if i := slices.IndexFunc(Kinds, func(row KindRow) bool { return row.Kind == k }); i >= 0 {
		return Kinds[i]
	}
	return KindRow{}
}
