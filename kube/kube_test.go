package kube_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/kube"
)

var everyField = []string{
	`{"apiVersion":"v1","kind":"Service","metadata":{"namespace":"demo","name":"web","resourceVersion":"7",
	  "labels":{"service.kubernetes.io/service-proxy-name":""},
	  "annotations":{"idling.alpha.openshift.io/idled-at":"now","k8s.ovn.org/unidled-at":"then","note":"secret",
	   "traffic-policy.network.alpha.openshift.io/local-with-fallback":"","ovn.kubernetes.io/vpc":"red","ovn.kubernetes.io/router_lb_vip":"10.1.0.1, fd01::1"}},
	 "spec":{"type":"LoadBalancer","clusterIP":"10.96.0.1","clusterIPs":["10.96.0.1","fd02::1"],"externalIPs":["198.51.100.1"],"selector":{"app":"web"},
	  "ports":[{"name":"dns","protocol":"UDP","port":53,"nodePort":30053,"targetPort":"dns"}],"sessionAffinity":"ClientIP",
	  "externalTrafficPolicy":"Local","internalTrafficPolicy":"Local","publishNotReadyAddresses":true},
	 "status":{"loadBalancer":{"ingress":[{"ip":"203.0.113.1"},{"ip":"203.0.113.2","ipMode":"Proxy"},{"hostname":"lb.example.com"}]}}}`,
	`{"apiVersion":"discovery.k8s.io/v1","kind":"EndpointSlice","addressType":"IPv4","metadata":{"namespace":"demo","name":"web-1",
	  "labels":{"k8s.ovn.org/service-name":"web"},"annotations":{"k8s.ovn.org/endpointslice-network":"demo_net"}},
	 "ports":[{"name":"dns","protocol":"UDP","port":5353},{"name":"all"}],
	 "endpoints":[{"addresses":["10.0.0.1","10.0.0.2"],"nodeName":"node1","targetRef":{"kind":"Pod","name":"web-a"}},
	  {"addresses":["10.0.0.3"],"conditions":{"ready":false,"serving":true,"terminating":true}},{"addresses":["10.0.0.4"],"conditions":{"ready":false}}]}`,
	`{"apiVersion":"v1","kind":"Node","metadata":{"name":"node1","annotations":{"k8s.ovn.org/node-chassis-id":"c1",
	  "k8s.ovn.org/host-cidrs":"[\"172.18.0.2/16\",\"192.168.0.2/24\"]","k8s.ovn.org/node-masquerade-subnet":"{\"ipv4\":\"169.254.0.0/17\",\"ipv6\":\"fd69::/112\"}",
	  "k8s.ovn.org/l3-gateway-config":"{\"default\":{\"ip-address\":\"172.18.0.2/16\",\"node-port-enable\":\"true\"}}"}},"status":{"nodeInfo":{}}}`,
	fixture.Pod("demo/web-a", "web", "node1", "Pending"),
	`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"demo","labels":{"k8s.ovn.org/primary-user-defined-network":""}},"spec":{"finalizers":[]}}`,
}

func parse(t *testing.T, text string) *kube.Objects {
	t.Helper()
	objects, err := kube.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return objects
}

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func asYAML(t *testing.T, text string) string {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	out, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(out)
}

func listed(m kube.Meta, gap listing.Gap) kube.Meta {
	*listing.Of(&m) = listing.Item{Listed: true, Gap: gap}
	return m
}

func TestEveryField(t *testing.T) {
	o := parse(t, fixture.List(everyField...))
	assert.Equal(t, []kube.Service{{
		Meta:       listed(kube.Meta{Namespace: "demo", Name: "web", Version: 7}, listing.Selected),
		ClusterIPs: addrs("10.96.0.1", "fd02::1"), ExternalIPs: addrs("198.51.100.1"), IngressIPs: addrs("203.0.113.1"), ProxiedIPs: addrs("203.0.113.2"),
		Ports: []kube.Port{{Name: "dns", Protocol: "udp", Port: 53, NodePort: 30053}}, Selector: map[string]string{"app": "web"},
		ExternalLocal: true, InternalLocal: true, Affinity: true, PublishNotReady: true, Idled: true, OtherProxy: true, PodsKnown: true,
		Unidled: true, LocalWithFallback: true, VPC: "red", RouterRule: true, RuleIPs: addrs("10.1.0.1", "fd01::1"),
	}}, o.Services)
	assert.Equal(t, []kube.EndpointSlice{{
		Meta: listed(kube.Meta{Namespace: "demo", Name: "web-1"}, ""), Service: "web", Network: "demo_net",
		Ports: []kube.Port{{Name: "dns", Protocol: "udp", Port: 5353}},
		Endpoints: []kube.Endpoint{
			{Addresses: addrs("10.0.0.1", "10.0.0.2"), Node: "node1", Pod: "web-a", Ready: true, Serving: true},
			{Addresses: addrs("10.0.0.3"), Serving: true, Terminating: true}, {Addresses: addrs("10.0.0.4")},
		},
	}}, o.EndpointSlices)
	assert.Equal(t, []kube.Node{{
		Meta: listed(kube.Meta{Name: "node1"}, ""), Chassis: "c1", GatewayIPs: addrs("172.18.0.2"), HostIPs: addrs("172.18.0.2", "192.168.0.2"),
		NodePorts: true, MasqueradeSubnets: []netip.Prefix{netip.MustParsePrefix("169.254.0.0/17"), netip.MustParsePrefix("fd69::/112")},
	}}, o.Nodes)
	assert.True(t, o.Services[0].Selects(&o.Pods[0]))
	assert.Equal(t, "Pending", o.Pods[0].Phase)
	assert.True(t, o.Namespaces[0].OwnNetwork)
	assert.Empty(t, o.Malformed)
}

func TestEveryWayOfSavingGivesTheSame(t *testing.T) {
	list := fixture.List(everyField...)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
	require.NoError(t, err)
	kindless := list
	for _, kind := range []string{"Service", "EndpointSlice", "Node", "Namespace", "List"} {
		kindless = strings.ReplaceAll(kindless, `"kind":"`+kind+`",`, "")
	}
	for name, text := range map[string]string{
		"YAML": "---\n" + asYAML(t, list), "YAML from Windows": "\ufeff" + strings.ReplaceAll(asYAML(t, list), "\n", "\r\n"),
		"UTF-16": utf16, "an array": "[" + strings.Join(everyField, ",") + "]", "a client's list": kindless, "twice": list + list,
	} {
		assert.Equal(t, parse(t, list), parse(t, text), name)
	}
	var documents []string
	for _, object := range everyField {
		documents = append(documents, asYAML(t, object))
	}
	singles := parse(t, strings.Join(everyField, "\n"))
	assert.Equal(t, singles, parse(t, strings.Join(documents, "---\n")+"---\n"))
	assert.False(t, listing.Of(&singles.Services[0].Meta).Listed || singles.Services[0].PodsKnown)
}

func TestTheNewerCopyStays(t *testing.T) {
	older := fixture.Service("demo/web", "10.96.0.1")
	newer := strings.Replace(fixture.Service("demo/web", "10.96.0.2"), `"100"`, `"1000"`, 1)
	for _, o := range []*kube.Objects{
		parse(t, fixture.List(older)+newer), parse(t, newer+fixture.List(older)), kube.Merge(parse(t, newer), parse(t, fixture.List(older))),
	} {
		require.Len(t, o.Services, 1)
		assert.Equal(t, addrs("10.96.0.2"), o.Services[0].ClusterIPs)
		assert.True(t, listing.Of(&o.Services[0].Meta).Listed)
	}
}

func TestOnlyOneListOfSeveralNamespacesIsOfAll(t *testing.T) {
	a, b := fixture.Service("a/web", "10.96.0.1"), fixture.Service("b/web", "10.96.0.2")
	assert.True(t, listing.ExtentOf(parse(t, fixture.List(a, b))).AllNamespaces)
	assert.True(t, listing.ExtentOf(parse(t, asYAML(t, fixture.List(a, b)))).AllNamespaces)
	assert.False(t, listing.ExtentOf(parse(t, fixture.List(a)+fixture.List(b))).AllNamespaces)
}

func TestAMalformedObjectIsNamedAndTheRestAreRead(t *testing.T) {
	service, slice := fixture.Service("demo/bad", "10.96.0.2"), fixture.Slice("demo/bad", "10.0.0.1:80")
	for says, object := range map[string]string{
		"the Service demo/bad cannot be read: spec.ports.0.port has a value of the wrong type or range": strings.Replace(service, `"port":80`, `"port":"80"`, 1),
		"spec.ports.0.port":        strings.Replace(service, `"port":80`, `"port":65536`, 1),
		"a port number is missing": strings.Replace(service, `"port":80,`, "", 1),
		`"ten" is not an IP`:       fixture.Service("demo/bad", "ten"),
		`"QUIC" is not a protocol`: strings.Replace(service, "TCP", "QUIC", 1),
		"it has no clusterIP":      `{"kind":"Service","metadata":{"namespace":"demo","name":"bad"},"spec":{}}`,
		"EndpointSlice demo/bad-":  strings.Replace(slice, `["10.0.0.1"]`, "5", 1),
	} {
		o := parse(t, fixture.List(object, fixture.Service("demo/good", "10.96.0.1")))
		require.Len(t, o.Malformed, 1, says)
		assert.Contains(t, o.Malformed[0].String(), says)
		assert.Equal(t, "bad", o.Malformed[0].Service)
		assert.Len(t, o.Services, 1)
	}
	o := parse(t, `{"kind":"Node","metadata":{"name":"node1","annotations":{"k8s.ovn.org/host-cidrs":"{"}}}`)
	assert.Len(t, o.Malformed, 1)
	assert.Equal(t, "node1", o.Nodes[0].Name)
}

func TestOtherKindsArePassedOver(t *testing.T) {
	assert.Equal(t, &kube.Objects{}, parse(t, fixture.List(`5`,
		`{"apiVersion":"serving.knative.dev/v1","kind":"Service","metadata":{"namespace":"demo","name":"web"}}`,
		`{"apiVersion":"config.openshift.io/v1","kind":"Node","metadata":{"name":"cluster"}}`,
		`{"apiVersion":"apps/v1","kind":"Deployment","spec":{"selector":{"matchLabels":{}}}}`)))
}

func TestACutListIsRefused(t *testing.T) {
	list := fixture.List(everyField...)
	for _, text := range []string{list, asYAML(t, list)} {
		for _, end := range []int{len(text) / 3, len(text) / 2, strings.LastIndex(text, "kind")} {
			_, err := kube.Parse(strings.NewReader(text[:end]))
			require.ErrorIs(t, err, errs.ErrMalformed)
		}
	}
	_, err := kube.Parse(strings.NewReader("NAME TYPE CLUSTER-IP"))
	require.ErrorContains(t, err, "neither an object nor a list")
}

func TestYAMLThatIsCutWithinItsLastObjectIsRefused(t *testing.T) {
	first := asYAML(t, fixture.Service("demo/a", "10.96.0.1")) + "---\n"
	for object, ends := range map[string][]string{
		fixture.Service("demo/b", "10.96.0.2"): {"metadata:", "namespace:", "spec:", "ports:", "sessionAffinity:"},
		fixture.Slice("demo/b", "10.0.0.1:80"): {"conditions:", "namespace: demo\n    owner", "ports:", "protocol:"},
	} {
		text := asYAML(t, object)
		for _, end := range ends {
			_, err := kube.Parse(strings.NewReader(first + text[:strings.Index(text, end)]))
			assert.ErrorContains(t, err, "cut off", end)
		}
	}
}

func TestAYAMLListIsReadItemByItem(t *testing.T) {
	const (
		body   = "  kind: Service\n  apiVersion: v1\n  spec: {clusterIP: None}\n"
		first  = "- metadata: {name: a, namespace: &ns demo}\n" + body
		second = "-\n  note: |\n    items:\n    - no item\n\n# - nor this\n  metadata: {name: b, namespace: *ns}\n" + body
		items  = first + second
	)
	for _, text := range []string{
		"apiVersion: v1\nitems:\n" + items + "kind: List\n",
		"kind: List\nitems:\n\n  " + strings.ReplaceAll(items, "\n", "\n  ") + "\nmetadata: {}\n",
		"items:\n" + first + "kind: List\n---\nitems:\n" + second + "kind: List\n...\n",
		"items: [" + fixture.Service("demo/a", "10.96.0.1") + "," + fixture.Service("demo/b", "10.96.0.2") + "]",
	} {
		o := parse(t, text)
		require.Len(t, o.Services, 2, text)
		assert.True(t, slices.ContainsFunc(o.Services, func(s kube.Service) bool { return s.Key() == "demo/b" }), text)
	}
	_, err := kube.Parse(strings.NewReader("items:\n" + first + first + "kind: List\n---\nprose\n"))
	require.ErrorContains(t, err, "line 12 starts neither")
}

func TestSignsThatAListIsAPart(t *testing.T) {
	a, b := fixture.Service("demo/a", "10.96.0.1"), fixture.Service("demo/b", "10.96.0.2")
	labelled := func(service, label string) string {
		return strings.Replace(service, `"metadata":{`, `"metadata":{"labels":{`+label+`},`, 1)
	}
	withMetadata := func(field string) string {
		return strings.Replace(fixture.List(a, b), `"resourceVersion":""`, field, 1)
	}
	selection := fixture.List(labelled(a, `"app":"a"`), labelled(b, `"app":"b"`))
	kindFirst := "kind: List\n" + asYAML(t, `{"items":[`+a+","+b+"]}")
	for name, c := range map[string]struct {
		text        string
		first, last listing.Gap
	}{
		"whole":                  {text: fixture.List(a, b)},
		"whole YAML":             {text: asYAML(t, fixture.List(a, b))},
		"a page":                 {withMetadata(`"continue":"token"`), listing.Paged, listing.Paged},
		"a page of YAML":         {asYAML(t, withMetadata(`"remainingItemCount":3`)), listing.Paged, listing.Paged},
		"a page, then the whole": {text: withMetadata(`"continue":"token"`) + fixture.List(a, b)},
		"one label":              {selection, listing.Selected, listing.Selected},
		"different labels":       {text: fixture.List(labelled(a, `"app":"a"`), labelled(b, `"tier":"b"`))},
		"a must-gather's list":   {text: strings.Replace(selection, `"List"`, `"ServiceList"`, 1)},
		"items come last":        {text: kindFirst, last: listing.OpenEnded},
		"documents":              {text: asYAML(t, a) + "---\n" + asYAML(t, b), last: listing.OpenEnded},
	} {
		o := parse(t, c.text)
		require.Len(t, o.Services, 2, name)
		assert.Equal(t, []listing.Gap{c.first, c.last}, []listing.Gap{listing.Of(&o.Services[0].Meta).Gap, listing.Of(&o.Services[1].Meta).Gap}, name)
	}
}

func TestWhatIsWrittenReadsBackAndHoldsNothingElse(t *testing.T) {
	o := parse(t, fixture.List(append(everyField, fixture.Service("demo/bad", "ten"))...)+fixture.Service("other/web", "10.96.0.9"))
	o.Complete, listing.ExtentOf(o).OnlyNamespace = true, "demo"
	var text strings.Builder
	require.NoError(t, o.WriteJSON(&text))
	assert.NotContains(t, text.String(), "secret")
	delete(o.Pods[0].Labels, "owner")
	assert.Equal(t, o, parse(t, text.String()))
}

func FuzzParse(f *testing.F) {
	f.Add(fixture.List(everyField...))
	f.Add(fixture.List(policyObjects...))
	f.Add("kind: Pod\nmetadata: {namespace: a, name: b}\n---\nitems: []\n")
	f.Fuzz(func(t *testing.T, text string) {
		o, err := kube.Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		var written strings.Builder
		require.NoError(t, o.WriteJSON(&written))
		again := parse(t, written.String())
		assert.Len(t, again.Services, len(o.Services))
		assert.Len(t, again.EndpointSlices, len(o.EndpointSlices))
	})
}

func BenchmarkParse(b *testing.B) {
	var items []string
	for i := range 10000 {
		key := fmt.Sprint("demo/svc", i)
		items = append(items, fixture.Service(key, "10.96.0.1"), fixture.Slice(key, "10.0.0.1:80,10.0.0.2:80,10.0.0.3:80"))
	}
	var text bytes.Buffer
	require.NoError(b, json.Indent(&text, []byte(fixture.List(items...)), "", "    "))
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		_, err := kube.Parse(bytes.NewReader(text.Bytes()))
		require.NoError(b, err)
	}
}
