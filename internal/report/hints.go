package report

// Hints help to word a report and to choose its commands. They decide nothing, and JSON leaves them out.
type Hints struct {
	// WithoutFlows is set if only the databases were compared.
	WithoutFlows bool
	// LargeGroup is set if a dump of all groups, which sos makes, could abort ovs-vswitchd.
	LargeGroup bool
	// Client and Target are a pod or port of the node, and a Service or VIP that was
	// verified, with which "trace" can be tried. Either may be empty.
	Client, Target string
	// Asides are those of the notes that few readers need.
	Asides []string
	// Names has what people call the rows that their platform names by UUID.
	Names map[string]string
}

// Emptiness is what is known of a VIP without backends, beyond its Cause.
type Emptiness struct {
	// ForPods is set if the state of its pods is why, and not how its Service was set up.
	ForPods bool
	// Partly is set if other VIPs of its owner have backends.
	Partly bool
	// NoVIP is set if its platform then leaves it out of the row, so that it is not among the verified.
	NoVIP bool
}

// A FlowUse becomes a diff.FlowUse.
type FlowUse struct {
	Flow       string
	AgeSeconds uint32
	Packets    uint32
}
