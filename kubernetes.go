package ovnverify

import (
	"context"

	"github.com/ovnverify/ovnverify/kube"
)

// Kubernetes says whether to compare with Services, and how to reach the
// cluster. With the zero value they are compared wherever they are at hand: in
// saved evidence that has them, and where kubectl finds the nodes.
type Kubernetes struct {
	// Require compares them in any case, and makes the verdict Unknown if they
	// cannot be had. Skip never does.
	Require, Skip bool
	// Objects, if set, is used in place of kubectl, once for each sample. It
	// should set [kube.Objects.Complete] if it lists all Services and EndpointSlices.
	Objects func(context.Context) (*kube.Objects, error)

	// Kubectl is the program to run. The default is kubectl, or else oc.
	Kubectl string
	// Kubeconfig and Context are passed to it.
	Kubeconfig, Context string
	// Exec, if set, runs it, in place of this process.
	Exec ExecFunc
	// Namespace, Selector and Container say where the pods with OVN's sockets
	// are. The defaults fit ovn-kubernetes, OpenShift and Kube-OVN.
	Namespace, Selector, Container string
}
