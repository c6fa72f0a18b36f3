package delivery

import (
	"cmp"
	"net/netip"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A round trip is some 400 lookups, and most connections differ in only a few.
// So they are sorted to bring together those that take the same path, one is
// recorded, and it stands for the next ones for as long as its recording applies.

// A vipClass is equal for the VIPs that a datapath treats alike.
type vipClass struct {
	firstClient                  *client
	protocol                     uint8
	portless, affinity, skipSNAT bool
}

// A task is a connection to follow, and then its outcome.
type task struct {
	target  *target
	outcome *outcome
	// order is the number of the VIP's class, and a digest of the backend.
	order   uint64
	backend int
}

const classShift = 48

func (t task) to() netip.AddrPort { return t.target.backends[t.backend] }

func listTasks(targets []target) []task {
	count := 0
	for i := range targets {
		if targets[i].followable() {
			count += len(targets[i].backends)
		}
	}
	tasks, classes := make([]task, 0, count), map[vipClass]uint64{}
	for i := range targets {
		t := &targets[i]
		if !t.followable() {
			continue
		}
		class := vipClass{t.clients[0], t.ID.Protocol, t.portless(), t.LB.Affinity, t.LB.SkipSNAT}
		if _, known := classes[class]; !known {
			classes[class] = uint64(len(classes))
		}
		for j, backend := range t.backends {
			if j == 0 || backend != t.backends[j-1] {
				addr := openflow.FromAddr(backend.Addr())
				digest := uint32(addr.Hi<<16 ^ addr.Hi>>16&0xffff0000 ^ addr.Lo) // the subnet first, in either family
				order := classes[class]<<classShift | uint64(digest)<<16 | uint64(backend.Port())
				tasks = append(tasks, task{target: t, backend: j, order: order})
			}
		}
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(a.order, b.order) })
	return tasks
}

// followAll follows each target's connections, and gives it their faults.
func (c *checker) followAll(targets []target) []task {
	const tasksPerWorker, mostWorkers = 1024, 4 // the node's other cores have work of their own
	tasks := listTasks(targets)
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), mostWorkers))
	for some := range slices.Chunk(tasks, tasksPerWorker) {
		workers.Go(func() error {
			c.newFollower().followSome(some)
			return nil
		})
	}
	_ = workers.Wait() // none fails
	for _, t := range tasks {
		if t.outcome.status >= suspect {
			t.target.faults = append(t.target.faults, fault{t.to(), t.outcome})
		}
	}
	return tasks
}

var wasDelivered = &outcome{}

// followSome shares only outcomes that raise no alarm, since a recording can
// mistake a constant for the VIP or the backend.
func (f *follower) followSome(tasks []task) {
	var recorded pathKey
	var shared *outcome
	for i := range tasks {
		t := &tasks[i]
		key, endpoints := f.pathKeyOf(*t)
		if shared != nil && key == recorded && f.recording.AppliesTo(endpoints) {
			t.outcome = shared
			continue
		}
		record := i+1 < len(tasks) && f.worthRecording(key, endpoints, tasks[i+1])
		if record {
			f.recording.Begin(&f.trip, endpoints)
		}
		f.isRecording = record
		o := f.followFromClients(t.target, t.to())
		recorded, shared = key, nil
		t.outcome = wasDelivered
		if o.status != delivered {
			t.outcome = ptr.To(o)
		}
		if record && !o.unshared && o.status < suspect && o.client != nil {
			shared = t.outcome
		}
	}
}

// A pathKey is equal for connections that get the same verdict if the flows
// treat them the same: those to one backend, to backends of which the databases
// say nothing, or to pods behind another node's gateway port.
type pathKey struct {
	firstClient *client
	class       uint64
	backend     netip.AddrPort
	segment     *topology.Datapath
	chassis     *topology.Chassis
}

func (f *follower) pathKeyOf(t task) (pathKey, openflow.Endpoints) {
	dialled := t.target.dialled()
	key := pathKey{firstClient: t.target.clients[0], class: t.order >> classShift}
	endpoints := openflow.Endpoints{VIP: dialled.Addr, Backend: t.to()}
	addr := endpoints.Backend.Addr()
	switch owners := f.Owners[addr]; {
	case f.serves(t.target.datapath, dialled.Protocol, endpoints.Backend), f.hasLostRouteTo(addr):
		key.backend = endpoints.Backend
	case len(owners) == 0:
	case len(owners) == 1 && f.behindGateway(owners[0]):
		key.segment, key.chassis = owners[0].Datapath, owners[0].Chassis
		endpoints.BackendMAC, _ = owners[0].MACOf(addr)
	default:
		key.backend = endpoints.Backend
	}
	return key, endpoints
}

// behindGateway reports whether packets for p leave this node before they reach its switch.
func (c *checker) behindGateway(p *topology.Port) bool {
	gateway := p.Datapath.Gateway
	return p.Type == topology.VIF && !p.Disabled && c.isElsewhere(p) && gateway != nil && gateway.Chassis == p.Chassis
}

// worthRecording guesses whether the next connection takes the same path.
// Recording one costs as much as following two.
func (f *follower) worthRecording(key pathKey, endpoints openflow.Endpoints, next task) bool {
	addr := endpoints.Backend.Addr()
	subnet, _ := addr.Prefix(max(24, addr.BitLen()-64)) // the length is within the address
	nextKey, _ := f.pathKeyOf(next)
	return key == nextKey && subnet.Contains(next.to().Addr())
}
