package evidence

// Daemons is what the node's daemons were doing. A capture's manifest holds it.
type Daemons struct {
	ControllerState DaemonState `json:"controller_state,omitempty"`
	// ControllerRelease is asked for only where it matters.
	ControllerRelease string `json:"controller_release,omitempty"`
	// NorthdState is known only where the node has an ovn-northd of its own.
	NorthdState DaemonState `json:"northd_state,omitempty"`
	// SwitchState is asked for only under flow-restore-wait. Paused means that the setting is in effect.
	SwitchState DaemonState `json:"switch_state,omitempty"`
	// DownContainers are those of the node's pod that do not run.
	DownContainers []string `json:"down_containers,omitempty"`
}

// A DaemonState is empty if it is not known.
type DaemonState string

// The states. Captures hold these words.
const (
	Running      DaemonState = "running"
	Paused       DaemonState = "paused"       // by a command of its own
	Suspended    DaemonState = "suspended"    // by a signal
	Stopped      DaemonState = "stopped"      // nothing listens on its socket
	Starting     DaemonState = "starting"     // it has just been started again
	Busy         DaemonState = "busy"         // it computes, and so does not answer
	Silent       DaemonState = "silent"       // it does not answer, and may be stuck
	Disconnected DaemonState = "disconnected" // from the southbound database
)

// Access says how a live node was reached, so that a report's commands can reach it too.
type Access struct {
	// Pod is the one that led to the node, as "namespace/name", and Containers are its own.
	// Container is the one of them that was entered.
	Pod, Container string
	Containers     []string
	// Northbound is where that database answered, if ovn-nbctl would not look there.
	Northbound string
}
