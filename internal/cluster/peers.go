package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/internal/settle"
	"github.com/ovnverify/ovnverify/kube"
)

// peers holds the nodes of ovn-kubernetes against each other. The zero value has none.
type peers struct {
	mu    sync.Mutex
	zones service.Zones
	nodes map[string]peer
	// named are the VIPs that the user's target means on any node.
	named map[netip.AddrPort]bool
}

type peer struct {
	*member
	// objects are those that it was compared with, if any.
	objects *kube.Objects
	// changes are those of its saved load balancers, by Service.
	changes evidence.Changes
}

// allObjects stands for any that are complete, so that none has to be kept.
var allObjects = &kube.Objects{Complete: true}

// add takes a member's sample, which may be nil. Any goroutine may call it.
func (p *peers) add(m *member, e *evidence.Evidence) {
	wasJudged := m.report != nil || errors.Is(m.err, errs.ErrNoMatch)
	if e == nil || !wasJudged {
		return
	}
	objects := e.Kubernetes
	if objects != nil && objects.Complete {
		if m.node.Live != nil {
			return // the other nodes have them too
		}
		objects = allObjects
	}
	zone := service.NewZone(e)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, taken := p.nodes[m.name]; zone == nil || taken {
		return
	}
	if p.nodes == nil {
		p.nodes = map[string]peer{}
	}
	p.nodes[m.name] = peer{m, objects, changesByService(e)}
	p.zones.Add(m.name, zone)
	if m.node.Named != "" {
		p.addNamed(e, check.ParseTarget(e, m.node.Named))
	}
}

func (p *peers) addNamed(e *evidence.Evidence, target expect.Target) {
	if p.named == nil {
		p.named = map[netip.AddrPort]bool{}
	}
	for _, lb := range e.Intent.LoadBalancers {
		for _, v := range lb.VIPs {
			if target.Has(&expect.VIP{VIP: v, LB: lb}) {
				p.named[v.Addr] = true
			}
		}
	}
}

// compare adds its findings to the members' reports. It returns nil if there was nothing to compare.
func (p *peers) compare(ctx context.Context, config Config) *report.Agreement {
	owners := p.zones.Owners()
	// covers says of each node's objects whether they tell what a Service should have.
	covers := map[*kube.Objects]func(string) bool{nil: func(string) bool { return false }}
	for _, n := range p.nodes {
		if covers[n.objects] == nil {
			covers[n.objects] = service.Covered(n.objects, owners)
		}
	}
	uncovered := map[string]bool{}
	for owner := range owners {
		for _, n := range p.nodes {
			if !covers[n.objects](owner) {
				uncovered[owner] = true
				break
			}
		}
	}
	outliers, vips, nodes := p.zones.Compare(func(item service.Item) bool {
		return uncovered[item.Service] && p.asksAbout(config, item)
	})
	// Kubernetes has the last word on a node, even where it is the odd one.
	outliers = slices.DeleteFunc(outliers, func(o service.Outlier) bool {
		return covers[p.nodes[o.Node].objects](o.Service)
	})
	if vips == 0 && len(outliers) == 0 {
		return nil
	}
	var unsettled error
	if len(config.From) == 0 {
		outliers, unsettled = p.settle(ctx, config, outliers)
	}
	agreement, findings := &report.Agreement{Nodes: nodes, VIPs: vips, Odd: []string{}}, map[string][]report.Finding{}
	for _, o := range outliers {
		f := differing(o)
		if unsettled != nil {
			why := "settling was cut short (" + run.Reason(unsettled) + "), so this may have been a change in flight: "
			f = f.Doubted(why, report.CheckAgain)
		}
		if p.ofTwoMoments(o) {
			why := "its load balancers changed between the saving of " + o.Node + " and " + o.Peer + "; at face value, "
			f = f.Doubted(why, report.SaveTogether)
		}
		findings[o.Node] = append(findings[o.Node], f)
		if f.IsError() {
			agreement.Odd = insert(agreement.Odd, o.Node)
		}
	}
	for name, more := range findings {
		p.nodes[name].addFindings(more)
	}
	if unsettled != nil {
		return nil
	}
	return agreement
}

// asksAbout reports whether an item is within the question.
func (p *peers) asksAbout(config Config, item service.Item) bool {
	if config.Named != "" {
		return p.named[item.VIP] // each node has resolved it by its own rows
	}
	askedAbout := config.Service == "" || config.Service == item.Service
	return askedAbout && config.Target().HasAddr(item.VIP)
}

// settle keeps the differences that last. Nodes are read at different moments,
// so most are changes in flight. If it fails, it returns those that were left.
func (p *peers) settle(ctx context.Context, config Config, outliers []service.Outlier) ([]service.Outlier, error) {
	clock := settle.Once{Settle: config.Settle}
	for began := time.Now(); ; {
		findings := make([]report.Finding, len(outliers))
		for i, o := range outliers {
			findings[i] = differing(o)
			findings[i].Key, findings[i].Transient = o.Node, true
		}
		if len(clock.Add(began, findings).Unsettled) == 0 {
			return outliers, nil
		}
		if err := run.Sleep(ctx, clock.Pause(time.Since(began))); err != nil {
			return outliers, err
		}
		began = time.Now()
		zones, err := p.readAgain(ctx, config, outliers)
		if err != nil {
			return outliers, err
		}
		outliers = slices.DeleteFunc(outliers, func(o service.Outlier) bool { return !o.Lasts(zones[o.Node], zones[o.Peer]) })
	}
}

// readAgain reads the databases of the outliers' nodes, and of their peers.
func (p *peers) readAgain(
	ctx context.Context, config Config, outliers []service.Outlier,
) (map[string]*service.Zone, error) {
	var names []string
	for _, o := range outliers {
		names = insert(insert(names, o.Node), o.Peer)
	}
	zones := map[string]*service.Zone{}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(config.Parallel)
	for _, name := range names {
		readers.Go(func() error {
			request := evidence.Request{Needs: evidence.Intent | evidence.Placement, Service: config.Service}
			e, err := p.nodes[name].node.Read(ctx, request)
			if err != nil {
				return err
			}
			zone := service.NewZone(e)
			p.mu.Lock()
			defer p.mu.Unlock()
			zones[name] = zone
			return nil
		})
	}
	return zones, readers.Wait()
}

func differing(o service.Outlier) report.Finding {
	f := report.Finding{
		Kind: report.NodesDiffer, Severity: report.Error, Layer: report.Northbound,
		Subject: expect.Subject{Service: o.Service, Protocol: o.Protocol, Datapath: o.Datapath},
		Message: o.Message, Remedy: report.LookAtOVNKubernetes, Want: o.Want, Have: o.Have,
	}
	if o.VIP.IsValid() {
		f.VIP = endpoint.Format(o.VIP)
	}
	if o.ReleasesDiffer {
		f.Severity, f.Remedy = report.Warning, report.UseOneTargetPort
	}
	return f
}

// addFindings gives a report even to a node that lacks all that was asked about.
func (m *member) addFindings(findings []report.Finding) {
	if m.report == nil {
		m.report = &report.Report{Host: m.name}
	}
	r, withoutBackends := m.report, m.report.Summary.NoBackends // their findings may have been dropped
	r.Findings = append(findings, r.Findings...)
	r.Conclude()
	r.Summary.NoBackends, r.Summary.VIPs = withoutBackends, max(r.Summary.VIPs, r.Summary.Broken)
}
