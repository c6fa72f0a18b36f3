package delivery

import (
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
)

// describeBackend names a backend, and its pod or port.
func (c *checker) describeBackend(t *target, f fault) string {
	name := endpoint.Format(f.backend)
	if pod := c.podName(t, f); pod != "" {
		return fmt.Sprintf("%s (pod %s)", name, pod)
	} else if f.Owner != nil {
		return fmt.Sprintf("%s (port %s)", name, f.Owner.Name)
	}
	return name
}

// podName returns "namespace/name", or "". Without Kubernetes it goes by the port,
// which ovn-kubernetes names [network_]namespace_pod, and neither name can have an underscore.
func (c *checker) podName(t *target, f fault) string {
	if pod := c.pass.PodAt(t.LB.Service, f.backend.Addr()); pod != "" {
		return pod
	}
	if t.LB.Service == "" || f.Owner == nil || f.Owner.IsManagement() {
		return ""
	}
	parts := strings.Split(f.Owner.Name, "_")
	if len(parts) < 2 {
		return ""
	}
	return strings.Join(parts[len(parts)-2:], "/")
}
