package report

// A Kind names what a finding found. It is also the label in the metrics, and
// the anchor of its section in docs/findings.md.
type Kind string

// The kinds. Each names the check that finds it, and its severities, the usual one first.
// A new kind is one line here.
var (
	Punted           = kind("punted", "vip", Error).with(blamesFlow)
	Dropped          = kind("dropped", "vip", Error, Warning).with(blamesFlow)
	FlowMissing      = kind("flow-missing", "vip", Error, Warning)
	ConntrackMissing = kind("conntrack-missing", "vip", Error)
	BackendsDiffer   = kind("backends-differ", "vip", Error).with(blamesFlow)
	GroupDiffers     = kind("group-differs", "vip", Error, Warning).with(blamesFlow)
	HairpinMissing   = kind("hairpin-missing", "vip", Error)

	VIPUnreachable     = kind("vip-unreachable", "delivery", Error, Warning)
	BackendUnreachable = kind("backend-unreachable", "delivery", Error, Warning, Info)
	ReplyLost          = kind("reply-lost", "delivery", Error, Warning)
	Denied             = kind("denied", "delivery", Warning, Error)
	ClientCutOff       = kind("client-cut-off", "delivery", Error, Warning)

	DaemonDown          = kind("daemon-down", "daemon", Warning)
	BridgeNotForwarding = kind("bridge-not-forwarding", "daemon", Error)

	ConnectionStale = kind("connection-stale", "connection", Warning, Error)
	ConntrackFull   = kind("conntrack-full", "conntrack", Error, Warning)

	StaleVIP        = kind("stale-vip", "stale", Error).with(blamesFlow)
	DatapathMissing = kind("datapath-missing", "vip", Error).with(doubt)
	InvalidVIP      = kind("invalid-vip", "vip", Error, Warning).with(immediate)

	ServiceMissing = kind("service-missing", "service", Error).with(wrongRow)
	ServiceDiffers = kind("service-differs", "service", Error, Warning).with(wrongRow)
	ServiceStale   = kind("service-stale", "service", Error, Warning).with(wrongRow)
	NodesDiffer    = kind("nodes-differ", "service", Error, Warning).with(wrongRow)
	ObjectsPartial = kind("objects-partial", "service", Warning)

	DuplicateVIP  = kind("duplicate-vip", "vip", Warning, Error)
	Unattached    = kind("unattached", "config", Warning)
	SuspectConfig = kind("suspect-config", "config", Warning)
	OrphanGroup   = kind("orphan-group", "stale", Warning)

	LogicalFlowMissing = kind("logical-flow-missing", "audit", Error, Warning)
	PortFlowMissing    = kind("port-flow-missing", "audit", Error, Warning)
	StaleFlow          = kind("stale-flow", "audit", Error).with(blamesFlow)
	ForeignFlow        = kind("foreign-flow", "audit", Warning, Error).with(blamesFlow)

	Converging = kind("converging", "vip", Warning).with(doubt)
	Unverified = kind("unverified", "vip", Warning).with(doubt)
	NoBackends = kind("no-backends", "vip", Info)
	NoVIP      = kind("no-vip", "service", Info)
)

// A KindRow is what other code asks of a kind.
type KindRow struct {
	Kind Kind
	// FoundBy is the check that must have run for such a finding to be ruled out.
	FoundBy string
	// Severities has the usual one first, then any other that it may have.
	Severities []Severity
	// Immediate is set if one sample proves it, so that it does not settle.
	Immediate bool
	// Doubt is set if its VIP or datapath was not judged further, so that no earlier finding there clears.
	Doubt bool
	// WrongRow is set if it holds a northbound row against what asked for that row.
	WrongRow bool
	// BlamesFlow is set if its Flow is the one that is wrong, and not one that stands in for a lost flow.
	BlamesFlow bool
}

func immediate(row *KindRow)  { row.Immediate = true }
func doubt(row *KindRow)      { row.Doubt = true }
func blamesFlow(row *KindRow) { row.BlamesFlow = true }
func wrongRow(row *KindRow)   { row.WrongRow = true }

// Kinds has every kind's row.
var Kinds = map[Kind]*KindRow{}

func kind(name Kind, foundBy string, severities ...Severity) Kind {
	Kinds[name] = &KindRow{Kind: name, FoundBy: foundBy, Severities: severities}
	return name
}

func (k Kind) with(trait func(*KindRow)) Kind {
	trait(Kinds[k])
	return k
}

// Row returns the zero row for a kind of another release.
func (k Kind) Row() KindRow {
	if row := Kinds[k]; row != nil {
		return *row
	}
	return KindRow{}
}

// PlatformCheck finds the service check's kinds too, where that takes no Kubernetes objects.
const PlatformCheck = "platform"

// FindsAKind reports whether some kind is a check's own. Others only help those that have one.
func FindsAKind(check string) bool {
	for _, row := range Kinds {
		if row.FoundBy == check {
			return true
		}
	}
	return check == PlatformCheck || check == GatewayCheck
}
