package kubectl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// A standIn answers "get RESOURCE" and "logs", and forbids what it has no answer for.
type standIn struct {
	answers map[string]string
	mu      sync.Mutex
	asked   []string
}

func newStandIn() *standIn {
	return &standIn{answers: map[string]string{
		"services":       fixture.List(fixture.Service("demo/web", "10.96.0.1"), fixture.Service("demo/empty", "10.96.0.2")),
		"endpointslices": fixture.List(fixture.Slice("demo/web", "10.0.0.1:80")),
		"nodes":          fixture.List(fixture.KubeNode("node1")),
		"namespaces":     fixture.List(),
		"pods":           fixture.List(fixture.Pod("demo/stuck", "empty", "", "Pending")),
	}}
}

func (s *standIn) client() Client {
	return Client{Timeout: time.Minute, Exec: func(_ context.Context, argv []string, stdout io.Writer) error {
		s.mu.Lock()
		s.asked = append(s.asked, strings.Join(argv, " "))
		s.mu.Unlock()
		answer, ok := s.answers[argv[2]]
		if !ok {
			fmt.Fprint(stdout, fixture.List())
			return errors.New("Error from server (Forbidden)")
		}
		_, err := io.WriteString(stdout, answer)
		return err
	}}
}

func TestOneListOfEachKindAndOnlyThePodsThatExplain(t *testing.T) {
	api := newStandIn()
	source := &Source{Client: api.client()}
	sample := source.Read(t.Context(), time.Time{})
	require.NoError(t, sample.Err)
	assert.Same(t, sample, source.Read(t.Context(), time.Time{}))
	assert.ElementsMatch(t, []string{
		"kubectl get services --all-namespaces --chunk-size=500 -o json",
		"kubectl get endpointslices --all-namespaces --chunk-size=500 -o json",
		"kubectl get nodes --chunk-size=500 -o json",
		"kubectl get namespaces -l k8s.ovn.org/primary-user-defined-network --chunk-size=500 -o json",
		"kubectl get pods -n demo -l app=empty --chunk-size=500 -o json",
	}, api.asked)

	again := source.Read(t.Context(), time.Now())
	assert.Len(t, api.asked, 9, "Pods are not read again")
	assert.Equal(t, sample.Objects, again.Objects)
	assert.True(t, again.Objects.Complete && again.Objects.Services[1].PodsKnown && !again.Objects.Services[0].PodsKnown)
}

func TestManyEmptyServicesCostFewRequests(t *testing.T) {
	api := newStandIn()
	var services []string
	for i := range 100 {
		services = append(services, fixture.Service(fmt.Sprint("demo/empty", i), "10.96.0.1"))
	}
	api.answers["services"] = fixture.List(services...)
	sample := (&Source{Client: api.client(), Target: "demo/empty99:80"}).Read(t.Context(), time.Time{})
	assert.Len(t, api.asked, 4+mostPodLists)
	assert.True(t, sample.Objects.Services[99].PodsKnown)
}

func TestWhatIsForbiddenIsNamed(t *testing.T) {
	for resource, essential := range map[string]bool{"services": true, "endpointslices": true, "nodes": false, "namespaces": false, "pods": false} {
		api := newStandIn()
		delete(api.answers, resource)
		sample := (&Source{Client: api.client()}).Read(t.Context(), time.Time{})
		assert.Equal(t, essential, errors.Is(sample.Err, errs.ErrUnavailable))
		assert.Equal(t, essential, len(sample.Objects.Services) == 0)
		assert.Contains(t, fmt.Sprint(sample.Err, sample.Notes), "it is forbidden to list "+resource)
	}
}

func TestNoAnswerIsNoEmptyCluster(t *testing.T) {
	for _, answer := range []string{"", fixture.List(), `{"items":[`, "NAME TYPE"} {
		api := newStandIn()
		api.answers["services"] = answer
		assert.Error(t, (&Source{Client: api.client()}).Read(t.Context(), time.Time{}).Err, answer)
	}
}

func TestPod(t *testing.T) {
	client := newStandIn().client()
	pod, err := client.Pod(t.Context(), "demo/stuck")
	require.NoError(t, err)
	assert.Equal(t, "Pending", pod.Phase)
	for _, key := range []string{"demo/other", "stuck", "--help/x"} {
		_, err = client.Pod(t.Context(), key)
		require.ErrorIs(t, err, errs.ErrNoMatch)
	}
}

func TestLog(t *testing.T) {
	const failure = "2026-01-01T00:00:01.000Z|00035|ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x50b): OFPBFC_MSG_FAILED"
	api := &standIn{answers: map[string]string{"-n": "2026-01-01T00:00:00.000Z|00034|rconn|INFO|connected\n" + failure + "\n"}}
	lines, err := Pod{Name: "pod", client: api.client(), Namespace: "ns", logger: "ovn-controller"}.Log(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{failure}, lines)
	assert.Equal(t, []string{"kubectl logs -n ns pod -c ovn-controller"}, api.asked)
}
