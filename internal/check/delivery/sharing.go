package delivery

import (
	"cmp"
	"net/netip"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A round trip is some 400 lookups, and most connections differ in only a few.
// So they are sorted to bring together those that take the same path, one is
// recorded, and it stands for the next ones for as long as its recording applies.

// A vipShape is equal for the VIPs that a datapath treats alike for a class.
type vipShape struct {
	class                        *class
	datapath                     *topology.Datapath
	protocol                     uint8
	portless, affinity, skipSNAT bool
}

// A task is a connection to follow, and then its outcome.
type task struct {
	target  *target
	class   *class
	outcome *outcome
	// order is the number of the VIP's shape, and a digest of the backend.
	order   uint64
	backend int
}

const shapeShift = 48

func (t task) to() netip.AddrPort { return t.target.backends[t.backend] }

func listTasks(targets []target) []task {
	count := 0
	for i := range targets {
		count += len(targets[i].classes) * len(targets[i].backends)
	}
	tasks, shapes := make([]task, 0, count), map[vipShape]uint64{}
	for i := range targets {
		t := &targets[i]
		for _, k := range t.classes {
			if len(k.clients) == 0 {
				continue
			}
			shape := vipShape{k, t.datapath, t.ID.Protocol, t.portless(), t.LB.Affinity, t.LB.SkipSNAT}
			if _, known := shapes[shape]; !known {
				shapes[shape] = uint64(len(shapes))
			}
			for j, backend := range t.backends {
				if j == 0 || backend != t.backends[j-1] {
					addr := openflow.FromAddr(backend.Addr())
					digest := uint32(addr.Hi<<16 ^ addr.Hi>>16&0xffff0000 ^ addr.Lo) // the subnet first, in either family
					order := shapes[shape]<<shapeShift | uint64(digest)<<16 | uint64(backend.Port())
					tasks = append(tasks, task{target: t, class: k, backend: j, order: order})
				}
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
			c.followSome(c.newFollower(), some)
			return nil
		})
	}
	_ = workers.Wait() // none fails
	for _, t := range tasks {
		if t.outcome == wasDelivered {
			continue
		}
		if f := c.newFault(t); f.alarm != none {
			t.target.faults = append(t.target.faults, f)
		}
	}
	return tasks
}

var wasDelivered = &outcome{}

func (c *checker) followSome(f *follow.Follower, tasks []task) {
	var recorded pathKey
	var shared *outcome
	for i := range tasks {
		t := &tasks[i]
		key, endpoints := c.pathKeyOf(*t)
		if shared != nil && key == recorded && f.Repeats(endpoints) {
			t.outcome = shared
			continue
		}
		isAcrossNodes := t.class.role == named && len(c.nodes) > 1
		record := !isAcrossNodes && !c.isNarrow() && i+1 < len(tasks) && c.worthRecording(key, endpoints, tasks[i+1])
		if record {
			f.Record(endpoints)
		}
		o := c.followFrom(f, t.class, t.target, t.to())
		recorded, shared = key, nil
		t.outcome = wasDelivered
		if o.Status != follow.Delivered || t.class.role == named {
			t.outcome = ptr.To(o)
		}
		if record && o.tried == 1 && o.client != nil && o.MayBeShared() && c.alarmFor(&o, t.class, t.target) == none {
			shared = t.outcome
		}
	}
}

// A pathKey is equal for connections that get the same verdict if the flows
// treat them the same: those to one backend, to backends of which the databases
// say nothing, or to pods behind another node's gateway port.
type pathKey struct {
	shape uint64
	// asked is the VIP's address, if the client asks for its MAC.
	asked   netip.Addr
	backend netip.AddrPort
	segment *topology.Datapath
	chassis *topology.Chassis
}

func (c *checker) pathKeyOf(t task) (pathKey, openflow.Endpoints) {
	dialled := t.target.dialled()
	key := pathKey{shape: t.order >> shapeShift}
	if vip := dialled.Addr.Addr(); t.class.clients[0].OnLink(vip) {
		key.asked = vip
	}
	endpoints := openflow.Endpoints{VIP: dialled.Addr, Backend: t.to()}
	addr := endpoints.Backend.Addr()
	switch owners := c.Owners[addr]; {
	case c.Serves(t.target.datapath, ovn.NewVIPKey(t.to(), dialled.Protocol)), c.HasLostRouteTo(addr):
		key.backend = endpoints.Backend
	case len(owners) == 0:
	case len(owners) == 1 && c.behindGateway(owners[0]):
		key.segment, key.chassis = owners[0].Datapath, owners[0].Chassis
		endpoints.BackendMAC, _ = owners[0].MACOf(addr)
	default:
		key.backend = endpoints.Backend
	}
	return key, endpoints
}

// behindGateway reports whether packets for p leave this node before they reach its switch.
func (c *checker) behindGateway(p *topology.Port) bool {
	gateway, isElsewhere := p.Datapath.Gateway, p.Chassis != nil && p.Chassis != c.Self
	return p.Type == topology.VIF && !p.Disabled && isElsewhere && gateway != nil && gateway.Chassis == p.Chassis
}

// worthRecording guesses whether the next connection takes the same path.
// Recording one costs as much as following two.
func (c *checker) worthRecording(key pathKey, endpoints openflow.Endpoints, next task) bool {
	addr := endpoints.Backend.Addr()
	subnet, _ := addr.Prefix(max(24, addr.BitLen()-64)) // the length is within the address
	nextKey, _ := c.pathKeyOf(next)
	return key == nextKey && subnet.Contains(next.to().Addr())
}
