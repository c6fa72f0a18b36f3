package evidence

// A ControllerState is what ovn-controller was doing. It is empty if that is not known.
type ControllerState string

// The states. Captures hold these words.
const (
	ControllerRunning      ControllerState = "running"
	ControllerPaused       ControllerState = "paused"       // by debug/pause
	ControllerStopped      ControllerState = "stopped"      // nothing listens on its socket
	ControllerStarting     ControllerState = "starting"     // it has just been started again
	ControllerBusy         ControllerState = "busy"         // it computes, and so does not answer
	ControllerSilent       ControllerState = "silent"       // it does not answer, and may be stuck
	ControllerDisconnected ControllerState = "disconnected" // from the southbound database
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
