package diff

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Compare judges one sample. It fails only if there is no Intent, or if the
// input is narrowed to something that does not exist; that error matches the
// root package's ErrNoMatch.
func Compare(in Input) (*Report, error) {
	c, err := newComparison(in)
	if err != nil {
		return nil, err
	}
	return c.run()
}

// A comparison is the state of one Compare.
type comparison struct {
	in        Input
	bridge    *openflow.Bridge // nil without a dump
	evidence  evidence
	pipelines map[bool]*pipeline // by whether it is a router's
	health    health
	// registered is set if the southbound database lists the chassis.
	registered bool

	entries map[*ovnnb.LoadBalancer][]*entry
	intents map[datapathID]*ovnnb.Datapath
	placed  map[*ovnnb.Datapath]bool
	sites   []*site

	logicalOnce sync.Once
	logical     logicalIndex

	report  *Report
	counted int // VIPs
	// blamed are the flows that errors name, and which are thus not also stale.
	blamed map[*openflow.Flow]bool
	// winners are the load balancers that the bridge follows where several have a VIP.
	winners            map[placedVIP]*entry
	taken, raisesEvent map[Subject]bool
	// ownAddresses, if not nil, are the only ones to look for stale VIPs on.
	ownAddresses map[netip.Addr]bool
}

type placedVIP struct {
	site *site
	key  vipKey
}

func newComparison(in Input) (*comparison, error) {
	if in.Intent == nil {
		return nil, errors.New("nothing to compare with: the input has no Intent")
	}
	c := &comparison{
		in: in, health: newHealth(in.Placement),
		entries: make(map[*ovnnb.LoadBalancer][]*entry, len(in.Intent.LoadBalancers)),
		placed:  map[*ovnnb.Datapath]bool{}, blamed: map[*openflow.Flow]bool{}, winners: map[placedVIP]*entry{},
		report: &Report{Version: reportVersion, Chassis: in.Chassis, narrowed: in.narrowed()},
	}
	if in.Dump != nil {
		c.bridge = (*openflow.Sealed)(in.Dump).Open()
		c.evidence = newEvidence(c.bridge)
	}
	if p := in.Placement; p != nil {
		c.pipelines = map[bool]*pipeline{false: newPipeline(p.Stages, false), true: newPipeline(p.Stages, true)}
		c.registered = slices.ContainsFunc(p.Chassis, func(ch ovnsb.Chassis) bool { return ch.Name == in.Chassis })
	}
	for _, lb := range in.Intent.LoadBalancers {
		c.entriesOf(lb)
	}
	for _, dp := range in.Intent.Datapaths {
		for _, lb := range dp.LoadBalancers {
			for _, e := range c.entriesOf(lb) {
				e.attached = true
			}
		}
	}
	return c, nil
}

func (c *comparison) entriesOf(lb *ovnnb.LoadBalancer) []*entry {
	entries, ok := c.entries[lb]
	if !ok {
		for _, v := range lb.VIPs {
			e := newEntry(lb, v, c.in.Intent.Variables[c.in.Chassis], c.health)
			if lb.Distributed && c.honoursDistributed(e) {
				e.distribute(c.health, c.in.Chassis)
			}
			entries = append(entries, e)
		}
		c.entries[lb] = entries
	}
	return entries
}

// honoursDistributed tells by its logical flow whether northd knows the option.
// One that does not lists all backends in the usual action.
func (c *comparison) honoursDistributed(e *entry) bool {
	if c.in.Placement == nil {
		return false
	}
	flows := c.logicalIndex().deciding[e.key]
	return slices.ContainsFunc(flows, func(l *logical) bool { return l.distributed }) ||
		len(flows) > 0 && !slices.ContainsFunc(flows, func(l *logical) bool { return l.handling == "" })
}

func (c *comparison) add(findings ...Finding) {
	for _, f := range findings {
		if c.in.Skewed && f.Severity == Error && f.Layer == Southbound {
			f.Kind, f.Severity = Unverified, Warning
			f.Message = "the two databases differ on it, but one file is cut off before the other's last change; as far as they go, " + f.Message
			f = f.fix("", remedyCollect)
		}
		c.report.Findings = append(c.report.Findings, f)
	}
}

func (c *comparison) run() (*Report, error) {
	if c.in.Placement == nil {
		c.withoutSouthbound()
	} else if c.findSites(); c.evidenceFits() {
		c.verifySites()
		c.findStaleVIPs()
		c.findOrphanGroups()
	}
	c.lint()
	if err := c.checkQuestion(); err != nil {
		return nil, err
	}
	c.report.Summary.VIPs += c.counted
	c.report.conclude()
	return c.report, nil
}

// checkQuestion keeps a question about nothing from passing.
func (c *comparison) checkQuestion() error {
	if !c.in.narrowed() || c.counted > 0 || c.report.Summary.VIPs > 0 {
		return nil
	}
	for lb, entries := range c.entries {
		if slices.ContainsFunc(entries, c.in.wants) || len(entries) == 0 && !c.in.VIP.IsValid() && c.in.wantsBalancer(lb) {
			if !slices.ContainsFunc(c.report.Findings, func(f Finding) bool { return f.Kind == Unverified }) {
				c.add(newFinding(Unverified, Subject{}, c.in.question()+" exists, but no datapath of this node serves it").
					fix("", "Check a node that has one of its switches or is its router's active gateway."))
			}
			return nil
		}
	}
	if c.in.Service == "" && c.in.balancer == "" && !c.canProveAbsence() {
		return nil // it may be installed all the same; the findings say what is missing
	}
	return errs.Newf(errs.ErrNoMatch, "no load balancer matches %s%s", c.in.question(), c.suggest())
}

// A task is some VIPs of one site.
type task struct {
	site    *site
	vips    [][]*entry
	results []result
}

func (c *comparison) verifySites() {
	const vipsPerTask = 512
	var tasks []*task
	for _, s := range c.sites {
		vips := s.served
		if c.in.narrowed() {
			vips = slices.DeleteFunc(slices.Clone(vips), func(entries []*entry) bool { return !slices.ContainsFunc(entries, c.in.wants) })
		}
		if len(vips) == 0 || !c.verifiable(s, vips) {
			continue
		}
		for some := range slices.Chunk(vips, vipsPerTask) {
			tasks = append(tasks, &task{site: s, vips: some})
		}
	}
	c.judgeAll(tasks)
	for _, t := range tasks {
		for _, r := range t.results {
			c.record(t.site, r)
		}
	}
	c.findUnplacedGateways()
}

// verifiable counts a site's VIPs, and reports what keeps all of them from
// being judged one by one.
func (c *comparison) verifiable(s *site, vips [][]*entry) bool {
	serves := false
	for _, entries := range vips {
		for _, e := range entries {
			if !s.standbyFor(e) {
				serves = true
				c.count(e)
			}
		}
	}
	if serves {
		c.report.Summary.Datapaths++
	}
	switch {
	case s.pipeline == nil:
		c.add(newFinding(Unverified, s.subject(), "the southbound database names no load balancing stage for this datapath").
			fix("", remedyNorthd))
	case c.bridge == nil || c.installed(s):
		return true
	case !serves:
	case c.evidence.mayLackAll(firstStage, s.balancer):
		c.add(newFinding(Unverified, s.subject(), "the dump has no flows of this datapath, but it may be cut").fix("", remedyCollect))
	default:
		c.add(newFinding(DatapathMissing, s.subject(),
			fmt.Sprintf("the bridge has no flows of this datapath, which should serve %s", plaintext.Count(len(vips), "VIP"))).
			fix(OpenFlow, remedyController))
	}
	return false
}

func (c *comparison) count(e *entry) {
	if !e.counted && c.in.wants(e) {
		e.counted = true
		c.counted++
	}
}

// findUnplacedGateways reports this chassis's gateway routers that northd has
// not made a datapath of.
func (c *comparison) findUnplacedGateways() {
	for i := range c.in.Intent.Datapaths {
		dp := &c.in.Intent.Datapaths[i]
		if dp.Chassis == "" || dp.Chassis != c.in.Chassis || c.placed[dp] {
			continue
		}
		if slices.ContainsFunc(dp.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool { return slices.ContainsFunc(c.entries[lb], c.in.wants) }) {
			c.add(newFinding(DatapathMissing, Subject{Datapath: dp.Name}, "this gateway router is not in the southbound database").
				fix(Southbound, remedyNorthd))
		}
	}
}

func (c *comparison) judgeAll(tasks []*task) {
	const mostWorkers = 4 // the node's other cores have work of their own
	queue := make(chan *task, len(tasks))
	for _, t := range tasks {
		queue <- t
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(len(tasks), runtime.GOMAXPROCS(0), mostWorkers) {
		workers.Go(func() {
			j := &judge{comparison: c}
			for t := range queue {
				for _, entries := range t.vips {
					if r := j.decide(t.site, entries); r.kind != "" || r.balanced && c.in.All || r.note != "" || len(entries) > 1 {
						t.results = append(t.results, r)
					}
				}
			}
		})
	}
	workers.Wait()
}

func (c *comparison) record(s *site, r result) {
	if r.note != "" && !slices.Contains(c.report.Notes, r.note) {
		c.report.Notes = append(c.report.Notes, r.note)
	}
	if r.winner != nil {
		c.winners[placedVIP{s, r.winner.key}] = r.winner
	}
	switch {
	case r.kind != "":
		c.count(r.entry)
		c.add(c.finding(s, r))
		if r.failed() {
			c.blamed[r.flow] = true
		}
	case r.balanced && c.in.All:
		c.report.Healthy = append(c.report.Healthy, Healthy{r.entry.subject(s), endpoints(r.want)})
	}
}
