package ovnverify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
)

// An Agreement is what came of comparing the nodes' databases with each other.
type Agreement struct {
	// Nodes were compared on so many cluster-wide VIPs.
	Nodes int `json:"nodes"`
	VIPs  int `json:"vips"`
	// Odd are the nodes with an error of the kind [diff.NodesDiffer], sorted.
	Odd []string `json:"odd"`
}

// peers holds the nodes of ovn-kubernetes against each other. The zero value has none.
type peers struct {
	mu    sync.Mutex
	zones service.Zones
	nodes map[string]peer
}

type peer struct {
	*member
	// objects are those that it was compared with, if any.
	objects *kube.Objects
}

// allObjects stands for any that are complete, so that none has to be kept.
var allObjects = &kube.Objects{Complete: true}

// add takes a member's sample, which may be nil. Any goroutine may call it.
func (p *peers) add(m *member, e *evidence.Evidence) {
	if e == nil || m.report == nil && !errors.Is(m.err, ErrNoMatch) {
		return
	}
	objects := e.Kubernetes
	if objects != nil && objects.Complete {
		if m.node.live != nil {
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
	p.nodes[m.name] = peer{m, objects}
	p.zones.Add(m.name, zone)
}

// compare adds its findings to the members' reports. It returns nil if there was nothing to compare.
func (p *peers) compare(ctx context.Context, config ClusterConfig) *Agreement {
	owners, covers := p.zones.Owners(), map[*kube.Objects]func(string) bool{nil: func(string) bool { return false }}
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
	target := expect.Target{VIP: endpoint.Parse(config.VIP)}
	outliers, vips, nodes := p.zones.Compare(func(item service.Item) bool {
		return uncovered[item.Service] && (config.Service == "" || config.Service == item.Service) && target.HasAddr(item.VIP)
	})
	// Kubernetes has the last word on a node, even where it is the odd one.
	outliers = slices.DeleteFunc(outliers, func(o service.Outlier) bool { return covers[p.nodes[o.Node].objects](o.Service) })
	if vips == 0 && len(outliers) == 0 {
		return nil
	}
	var unsettled error
	if len(config.From) == 0 {
		outliers, unsettled = p.settle(ctx, config, outliers)
	}
	agreement, findings := &Agreement{Nodes: nodes, VIPs: vips, Odd: []string{}}, map[string][]diff.Finding{}
	for _, o := range outliers {
		f := differing(o, unsettled)
		findings[o.Node] = append(findings[o.Node], f)
		if isError(f) {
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

// settle keeps the differences that last. Nodes are read at different moments,
// so most are changes in flight. If it fails, it returns those that were left.
func (p *peers) settle(ctx context.Context, config ClusterConfig, outliers []service.Outlier) ([]service.Outlier, error) {
	for start, last := time.Now(), config.settle() == 0; len(outliers) > 0 && !last; {
		if err := sleep(ctx, min(config.settle()/10, time.Second)); err != nil {
			return outliers, err
		}
		last = time.Since(start) >= config.settle()
		zones, err := p.readAgain(ctx, config, outliers)
		if err != nil {
			return outliers, err
		}
		outliers = slices.DeleteFunc(outliers, func(o service.Outlier) bool { return !o.Lasts(zones[o.Node], zones[o.Peer]) })
	}
	return outliers, nil
}

// readAgain reads the databases of the outliers' nodes, and of their peers.
func (p *peers) readAgain(ctx context.Context, config ClusterConfig, outliers []service.Outlier) (map[string]*service.Zone, error) {
	var names []string
	for _, o := range outliers {
		names = insert(insert(names, o.Node), o.Peer)
	}
	zones := map[string]*service.Zone{}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(config.parallel())
	for _, name := range names {
		readers.Go(func() error {
			e, err := p.nodes[name].node.read(ctx, evidence.Request{Needs: evidence.Intent | evidence.Placement, Service: config.Service})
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

// differing words an outlier. unsettled, if not nil, is why it is not known to last.
func differing(o service.Outlier, unsettled error) diff.Finding {
	f := diff.Finding{
		Kind: diff.NodesDiffer, Severity: diff.Error, Layer: diff.Northbound, Message: o.Message, Remedy: report.LookAtOVNKubernetes.String(),
		Subject: diff.Subject{Service: o.Service, Protocol: o.Protocol, Datapath: o.Datapath},
		Want:    append([]string{}, o.Want...), Have: append([]string{}, o.Have...),
	}
	if o.VIP.IsValid() {
		f.VIP = endpoint.Format(o.VIP)
	}
	switch {
	case unsettled != nil:
		f.Kind, f.Severity, f.Layer, f.Remedy = diff.Unverified, diff.Warning, "", "Check again."
		f.Message += "; that may have been a change in flight, since settling was cut short: " + reason(unsettled)
	case o.ReleasesDiffer:
		f.Severity, f.Remedy = diff.Warning, report.UseOneTargetPort.String()
	}
	return f
}

// addFindings gives a report even to a node that lacks all that was asked about.
func (m *member) addFindings(findings []diff.Finding) {
	report := diff.Report{Version: 1, Host: m.name}
	if m.report != nil {
		report = *m.report
	}
	// A VIP has one error on a datapath, in the first layer that is wrong.
	type place struct{ protocol, vip, datapath string }
	wrong := map[place]bool{}
	for _, f := range findings {
		wrong[place{f.Protocol, f.VIP, f.Datapath}] = isError(f) && f.VIP != ""
	}
	report.Findings = append(findings, slices.DeleteFunc(slices.Clone(report.Findings), func(f diff.Finding) bool {
		return f.Severity != diff.Warning && wrong[place{f.Protocol, f.VIP, f.Datapath}]
	})...)
	m.report, _ = new(diff.History).Add(time.Time{}, &report) // for the verdict and the counts
	m.report.Summary.NoBackends, m.report.Summary.VIPs = report.Summary.NoBackends, max(report.Summary.VIPs, m.report.Summary.Broken)
}
