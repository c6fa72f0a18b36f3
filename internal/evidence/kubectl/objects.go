package kubectl

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/recent"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/kube"
)

// A Source reads a cluster's objects, once for all the nodes that share it.
type Source struct {
	Client
	// Fetch, if set, is used in place of kubectl.
	Fetch func(context.Context) (*kube.Objects, error)
	// Service, as "namespace/name", narrows the lists to its namespace.
	Service string
	// Target is the Service or cluster IP whose Pods are asked for first.
	Target string
	// Pod, as "namespace/name", is read too if it exists.
	Pod string

	samples recent.Value[*Sample]
	// mu keeps reads apart, and guards what follows.
	mu    sync.Mutex
	named []kube.Pod // Pod, once it was found
	// pods are those that were asked for, by Service. They only explain, so
	// they are kept for as long as a mismatch usually settles.
	pods      map[string][]kube.Pod
	podsAsked time.Time
}

// A Sample is one read of the cluster.
type Sample struct {
	// Objects has no Services unless Err is nil, but may have the Nodes.
	Objects *kube.Objects
	Err     error
	// Notes say what else could not be read.
	Notes []string
}

// Read returns a recent sample that was begun after a given time.
func (s *Source) Read(ctx context.Context, after time.Time) *Sample {
	sample, err := s.samples.Get(ctx, recent.Terms{After: after}, func() (*Sample, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		read := s.read
		if s.Fetch != nil {
			read = s.fetch
		}
		sample := read(ctx)
		return sample, ctx.Err() // the cluster's failure is shared, but one node's end is not the others'
	})
	return cmp.Or(sample, &Sample{Objects: &kube.Objects{}, Err: err})
}

func (s *Source) fetch(ctx context.Context) *Sample {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	objects, err := s.Fetch(ctx)
	if err != nil || objects == nil {
		return &Sample{Objects: &kube.Objects{}, Err: cmp.Or(err, errors.New("no objects were given"))}
	}
	return &Sample{Objects: objects}
}

// dnsName matches the names of namespaces and pods, none of which is an option.
var dnsName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// IsKey reports whether text can be a Service's or a pod's "namespace/name".
func IsKey(text string) bool {
	namespace, name, _ := strings.Cut(text, "/")
	return dnsName.MatchString(namespace) && dnsName.MatchString(name)
}

func (s *Source) read(ctx context.Context) *Sample {
	sample := &Sample{Objects: &kube.Objects{}}
	scope, where := []string{"--all-namespaces"}, " in all namespaces"
	var namespace string
	if IsKey(s.Service) {
		namespace, _, _ = strings.Cut(s.Service, "/")
		scope, where = []string{"-n", namespace}, " in "+namespace
	}
	var services, endpointSlices, nodes, namespaces answer
	var lists sync.WaitGroup
	lists.Go(func() { services = s.list(ctx, "services", where, scope...) })
	lists.Go(func() { endpointSlices = s.list(ctx, "endpointslices", where, scope...) })
	lists.Go(func() { nodes = s.list(ctx, "nodes", "") })
	lists.Go(func() { namespaces = s.list(ctx, "namespaces", "", "-l", "k8s.ovn.org/primary-user-defined-network") })
	lists.Wait()

	if nodes.err != nil {
		sample.Notes = append(sample.Notes, "the Nodes are not known: "+nodes.err.Error())
	}
	sample.Objects, sample.Err = nodes.Objects, cmp.Or(services.err, endpointSlices.err)
	if sample.Err == nil && len(scope) == 1 && len(services.Services)+len(services.Malformed) == 0 {
		sample.Err = errs.Newf(errs.ErrMalformed,
			"kubectl listed no Service, though every cluster has default/kubernetes")
	}
	if sample.Err != nil {
		return sample
	}
	if namespaces.err != nil {
		sample.Notes = append(sample.Notes,
			"which namespaces have a network of their own is known only from their Services: "+namespaces.err.Error())
	}
	sample.Objects = kube.Merge(services.Objects, endpointSlices.Objects, nodes.Objects, namespaces.Objects)
	sample.Objects.Complete, listing.ExtentOf(sample.Objects).OnlyNamespace = true, namespace
	if err := s.addSubnets(ctx, sample.Objects); err != nil {
		sample.Notes = append(sample.Notes, "which subnets should have load balancers is not known: "+err.Error())
	}
	if err := s.addPods(ctx, sample.Objects); err != nil {
		sample.Notes = append(sample.Notes, "why some Services are empty is not known: "+err.Error())
	}
	s.addNamedPod(ctx, sample.Objects)
	return sample
}

// addSubnets asks only a cluster that has the kind: Kube-OVN marks each Service with its VPC.
func (s *Source) addSubnets(ctx context.Context, objects *kube.Objects) error {
	if !slices.ContainsFunc(objects.Services, func(service kube.Service) bool { return service.VPC != "" }) {
		return nil
	}
	subnets := s.list(ctx, "subnets.kubeovn.io", "")
	objects.Subnets = subnets.Subnets
	return subnets.err
}

// addNamedPod passes over a failure: the name may be a Service's, or a pod's that a slice has.
func (s *Source) addNamedPod(ctx context.Context, objects *kube.Objects) {
	isService := func(service kube.Service) bool { return service.Key() == s.Pod }
	isPod := func(p kube.Pod) bool { return p.Key() == s.Pod }
	if !IsKey(s.Pod) || slices.ContainsFunc(objects.Services, isService) || slices.ContainsFunc(objects.Pods, isPod) {
		return
	}
	if s.named == nil {
		if pod, err := s.Client.Pod(ctx, s.Pod); err == nil {
			s.named = []kube.Pod{pod}
		}
	}
	objects.Pods = append(objects.Pods, s.named...)
}

// Nodes returns none if they cannot be listed.
func (c Client) Nodes(ctx context.Context) []kube.Node { return c.list(ctx, "nodes", "").Nodes }

// An answer has an empty Objects if it failed.
type answer struct {
	*kube.Objects
	err error
}

func (c Client) list(ctx context.Context, resource, where string, args ...string) answer {
	objects, err := c.get(ctx, slices.Concat([]string{resource}, args, []string{"--chunk-size=500"})...)
	if err != nil {
		return answer{&kube.Objects{}, explain("list "+resource+where, err)}
	}
	return answer{objects, nil}
}

func (c Client) get(ctx context.Context, args ...string) (objects *kube.Objects, err error) {
	parse := func(r io.Reader) (err error) {
		// Each read of the pipe wakes its writer, so reads are large.
		in := bufio.NewReaderSize(r, 64<<10)
		if _, err := in.Peek(1); err != nil { // taken for an empty list, this would make every row stale
			return errs.Newf(errs.ErrMalformed, "kubectl printed nothing")
		}
		objects, err = kube.Parse(in)
		return err
	}
	err = c.stream(ctx, parse, slices.Concat([]string{"get"}, args, []string{"-o", "json"})...)
	return objects, err
}

// mostPodLists bounds the requests that are made only to explain empty Services.
const mostPodLists = 16

// addPods asks for the Pods of Services without endpoints. A Pod that has no
// address yet is in no slice.
func (s *Source) addPods(ctx context.Context, objects *kube.Objects) error {
	empty := s.unexplained(objects)
	if time.Since(s.podsAsked) > recent.Lifetime {
		s.pods, s.named = map[string][]kube.Pod{}, nil
		s.podsAsked = time.Now()
	}
	var mu sync.Mutex
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(4)
	asked := func(service *kube.Service) bool { return s.pods[service.Key()] != nil }
	unasked := slices.DeleteFunc(slices.Clone(empty), asked)
	for _, service := range unasked[:min(len(unasked), mostPodLists-len(s.pods))] {
		lists.Go(func() error {
			pods := s.list(ctx, "pods", " in "+service.Namespace, "-n", service.Namespace, "-l", service.SelectorText())
			if pods.err == nil && len(pods.Malformed) == 0 {
				mu.Lock()
				defer mu.Unlock()
				s.pods[service.Key()] = append([]kube.Pod{}, pods.Pods...)
			}
			return pods.err
		})
	}
	err := lists.Wait()
	for _, service := range empty {
		service.PodsKnown = s.pods[service.Key()] != nil
		for _, pod := range s.pods[service.Key()] {
			listing.Of(&pod.Meta).Listed = false // the list had not all of its namespace
			objects.Pods = append(objects.Pods, pod)
		}
	}
	return err
}

// unexplained returns the Services with a selector and no endpoint, the target first.
func (s *Source) unexplained(objects *kube.Objects) (empty []*kube.Service) {
	hasEndpoint := map[[2]string]bool{}
	for _, slice := range objects.EndpointSlices {
		if len(slice.Endpoints) > 0 {
			hasEndpoint[[2]string{slice.Namespace, slice.Service}] = true
		}
	}
	for i := range objects.Services {
		service := &objects.Services[i]
		switch {
		case len(service.Selector) == 0 || len(service.ClusterIPs) == 0 || service.Idled || service.OtherProxy:
		case hasEndpoint[[2]string{service.Namespace, service.Name}], IsKey(s.Service) && s.Service != service.Key():
		case strings.Contains(s.Target, service.Key()) || strings.Contains(s.Target, service.ClusterIPs[0].String()):
			empty = slices.Insert(empty, 0, service)
		default:
			empty = append(empty, service)
		}
	}
	return empty
}

// Pod returns the Pod "namespace/name". If there is none, the error matches ErrNoMatch.
func (c Client) Pod(ctx context.Context, key string) (kube.Pod, error) {
	namespace, name, _ := strings.Cut(key, "/")
	if !IsKey(key) {
		return kube.Pod{}, errs.Newf(errs.ErrNoMatch, "%q is not a pod's namespace/name", key)
	}
	// A list needs no further permission, and tells "none" from a failure.
	pods := c.list(ctx, "pods", " in "+namespace, "-n", namespace, "--field-selector=metadata.name="+name)
	i := slices.IndexFunc(pods.Pods, func(p kube.Pod) bool { return p.Key() == key })
	if i < 0 {
		return kube.Pod{}, cmp.Or(pods.err, errs.Newf(errs.ErrNoMatch, "the cluster has no pod %s", key))
	}
	listing.Of(&pods.Pods[i].Meta).Listed = false
	return pods.Pods[i], nil
}

// PodAt returns the running Pod of a pod network that has an address, or else the zero value.
func (c Client) PodAt(ctx context.Context, addr netip.Addr) kube.Pod {
	for _, pod := range c.list(ctx, "pods", "", "--all-namespaces", "--field-selector=status.podIP="+addr.String()).Pods {
		if slices.Contains(pod.IPs, addr) && pod.Phase == "Running" && !pod.HostNetwork {
			return pod
		}
	}
	return kube.Pod{}
}

// Unscheduled is the error for a pod that was to name a node and has none.
func Unscheduled(pod kube.Pod) error {
	return errs.Newf(errs.ErrNoMatch,
		"the pod %s is %s and on no node yet; name a client's pod or a node", pod.Key(), cmp.Or(pod.Phase, "Pending"))
}
