package apiserver

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// Join makes an OVN node one of the cluster's: a Node, the pod
// ovn-kubernetes/ovnkube-node-NAME that leads to it, and the row for
// default/kubernetes. ovn-kubernetes does not run, so the test writes all other rows.
func (c *Cluster) Join(n *ovntest.Node) {
	c.tb.Helper()
	c.AddNode(n.Name)
	pod := "ovnkube-node-" + n.Name
	c.AddPods(Pod{Name: "ovn-kubernetes/" + pod, App: "ovnkube-node", Node: n.Name, IP: "192.0.2.1", Containers: []string{"ovn-controller", "ovnkube-controller"}})
	c.write(pod+".exec", "exec env -i "+shellquote.Join(n.Env()...)+` "$@"`)
	c.write(pod+".logs", "exec cat "+shellquote.Join(filepath.Join(n.Dir, "ovn-controller.log")))
	n.AddServices(ovntest.Service{Name: "default/kubernetes", VIPs: map[string]string{"10.96.0.1:443": ""}})
	n.Sync()
}

// AddNode adds a Node whose chassis has the same name. It has no address, so the API server dials none.
func (c *Cluster) AddNode(name string) {
	c.tb.Helper()
	c.Apply(fmt.Sprintf(`{"apiVersion":"v1","kind":"Node","metadata":{"name":%q,"annotations":{"k8s.ovn.org/node-chassis-id":%[1]q}}}`, name))
}

// AddService adds "namespace/name", which selects app=NAME and maps port 80
// to 8080, and waits for its EndpointSlice.
func (c *Cluster) AddService(key, clusterIP string) {
	c.tb.Helper()
	namespace, name, _ := strings.Cut(key, "/")
	c.Apply(namespaceObject(namespace) + fmt.Sprintf(`{"apiVersion":"v1","kind":"Service","metadata":{"namespace":%q,"name":%q},`+
		`"spec":{"clusterIP":%q,"selector":{"app":%[2]q},"ports":[{"port":80,"targetPort":8080}]}}`, namespace, name, clusterIP))
	c.Eventually(func(t *assert.CollectT) {
		out, err := c.Try("", "get", "endpointslices", "-n", namespace, "-l", "kubernetes.io/service-name="+name, "-o", "name")
		require.NoError(t, err)
		assert.NotEmpty(t, out)
	})
}

func namespaceObject(name string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name)
}

// A Pod is Pending without an IP, and otherwise Running.
type Pod struct {
	// Name is "namespace/name", and App the value of its label app.
	Name, App  string
	Node, IP   string
	NotReady   bool
	Containers []string
}

// AddPods creates pods or changes their status. EndpointSlices follow a moment later.
func (c *Cluster) AddPods(pods ...Pod) {
	c.tb.Helper()
	var objects string
	for _, p := range pods {
		namespace, _, _ := strings.Cut(p.Name, "/")
		objects += namespaceObject(namespace) + p.object()
	}
	c.Apply(objects)
	require.NoError(c.tb, c.SetStatus(pods...))
}

// SetStatus does a kubelet's part for pods that exist. Any goroutine may call it.
func (c *Cluster) SetStatus(pods ...Pod) error {
	var objects string
	for _, p := range pods {
		objects += p.object()
	}
	_, err := c.Try(objects, "apply", "--server-side", "--force-conflicts", "--subresource=status", "--validate=false", "-f", "-")
	return err
}

func (p Pod) object() string {
	namespace, name, _ := strings.Cut(p.Name, "/")
	var containers []string
	for _, container := range p.Containers {
		containers = append(containers, fmt.Sprintf(`{"name":%q,"image":"none"}`, container))
	}
	status := `{"phase":"Pending"}`
	if p.IP != "" {
		status = fmt.Sprintf(`{"phase":"Running","podIP":%q,"podIPs":[{"ip":%[1]q}],"conditions":[{"type":"Ready","status":%q}]}`,
			p.IP, map[bool]string{false: "True", true: "False"}[p.NotReady])
	}
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":%q,"name":%q,"labels":{"app":%q}},"spec":{"nodeName":%q,"containers":[%s]},"status":%s}`,
		namespace, name, p.App, p.Node, cmp.Or(strings.Join(containers, ","), `{"name":"app","image":"none"}`), status)
}
