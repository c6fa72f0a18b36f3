package report

// Remedies for a load balancer's health check.
var (
	ChangeProbeSource = advice("change-probe-source",
		"Remove the entry from ip_port_mappings, and add it again with a free address of the backend's subnet as "+
			"its source.")
	CorrectPortMapping = advice("correct-port-mapping",
		"Name the backend's own port in the load balancer's ip_port_mappings.").
		orForService(leaveRowAlone)
	RemoveHealthCheck = advice("remove-health-check",
		"Remove the VIP's health check, since OVN cannot probe such a port. Without its mapping, the backend "+
			"would be left out too.")
	RemoveOfflineBackend = advice("remove-offline-backend",
		"Take the backend out of the VIP until it works again. Its clients then get another.")
)
