package part

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// readConnections takes the entries from the kernel where it can. A dump through ovs-vswitchd holds that
// daemon's main thread, so it must be asked for. Whatever fails here, the rest of the node is still judged.
func readConnections(ctx context.Context, s *Sample, node Node) error {
	if err := s.Await(Local); err != nil {
		return err
	}
	table := &conntrack.Table{Scope: conntrack.None, Required: s.Request.AllConnections}
	s.Connections = table
	datapath := s.Local.Datapath(s.BridgeName)
	if err := exec.Plain("datapath", datapath.Name); err != nil {
		table.Failure = err.Error()
		return nil //nolint:nilerr // the check goes on, and says why it lacks them
	}
	onHost := node.OnNode() && isInThisNamespace(s.BridgeName, datapath)

	if err := s.Await(Northbound); err != nil {
		return err
	}
	exec.Together(ctx,
		func(ctx context.Context) { s.readLimits(ctx, node, datapath) },
		func(ctx context.Context) {
			switch {
			case onHost:
				table.Count, table.Max = countsHere()
			case !datapath.InKernel():
				table.Count, table.Max = userspaceCounts(ctx, node, datapath)
				table.Userspace = true
			case !node.OnNode():
				table.Count, table.Max = countsThroughTools(ctx, node, s.BridgeName)
			}
		},
		func(ctx context.Context) {
			sieve := newSieve(table, s.Intent)
			if onHost && conntrack.DumpKernel(ctx, sieve.Add) == nil {
				table.Scope = conntrack.All
			} else if table.Required {
				dump(ctx, node, sieve, conntrack.All, datapath.Name)
			}
		})
	return ctx.Err()
}

// ReadZone adds the entries of a client's zone to a sample that has none.
func ReadZone(ctx context.Context, e *evidence.Evidence, node Switch, zone uint16) {
	datapath := e.Local.Datapath(e.BridgeName)
	if exec.Plain("datapath", datapath.Name) == nil {
		dump(ctx, node, newSieve(e.Connections, e.Intent), conntrack.Client, datapath.Name, fmt.Sprint("zone=", zone))
	}
}

func dump(ctx context.Context, node Switch, sieve *conntrack.Sieve, scope conntrack.Scope, what ...string) {
	// These options add each entry's status and timeout.
	command := append([]string{"dpctl/dump-conntrack", "-m", "-s"}, what...)
	if err := node.AskSwitch(ctx, sieve.ReadEntries, command...); err != nil {
		sieve.Table.Failure = err.Error()
	} else {
		sieve.Table.Widen(scope)
	}
}

// isInThisNamespace reports whether this process sees the node's own table, and not a pod's or another machine's.
func isInThisNamespace(bridge string, datapath localdb.Datapath) bool {
	if !datapath.InKernel() {
		return false
	}
	own, err := net.InterfaceByIndex(datapath.IfIndex)
	return err == nil && own.Name == bridge && own.HardwareAddr.String() == datapath.MAC
}

// readLimits leaves LimitsRead unset if ovs-vswitchd does not tell.
func (s *Sample) readLimits(ctx context.Context, node Node, datapath localdb.Datapath) {
	var hasDefault bool
	consume := func(r io.Reader) (err error) {
		hasDefault, err = s.Connections.ReadLimits(r)
		return err
	}
	command := []string{"dpctl/ct-get-limits", datapath.Name}
	if node.AskSwitch(ctx, consume, command...) != nil || !hasDefault || s.Await(Flows) != nil {
		return
	}
	// A zone that has only the default limit is listed only if it is named.
	zones := "zone=0"
	for _, zone := range slices.Sorted(maps.Keys(ovnflow.Zones(s.Bridge))) {
		zones += "," + strconv.Itoa(int(zone))
	}
	s.Connections.LimitsRead = node.AskSwitch(ctx, consume, append(command, zones)...) == nil
}

// parseCounts takes the table's count and its limit from the start of a text. Both are 0 unless both are there.
func parseCounts(text string) (count, limit int) {
	if _, err := fmt.Sscan(text, &count, &limit); err != nil {
		return 0, 0
	}
	return count, limit
}

func countsHere() (count, limit int) {
	first, _ := os.ReadFile(conntrack.CountFile)
	second, _ := os.ReadFile(conntrack.MaxFile)
	return parseCounts(string(first) + string(second))
}

func countsThroughTools(ctx context.Context, node Node, bridge string) (count, limit int) {
	text, _ := node.Tools().Output(ctx, "cat", conntrack.CountFile, conntrack.MaxFile, "/proc/net/dev")
	if !slices.Contains(strings.Fields(text), bridge+":") {
		return 0, 0 // the tools run in another namespace
	}
	return parseCounts(text)
}

func userspaceCounts(ctx context.Context, node Node, datapath localdb.Datapath) (count, limit int) {
	ask := func(command string, answer *strings.Builder) func(context.Context) {
		consume := func(r io.Reader) error {
			_, err := io.Copy(answer, io.LimitReader(r, 100))
			return err
		}
		return func(ctx context.Context) { _ = node.AskSwitch(ctx, consume, command, datapath.Name) } // then it is empty
	}
	var first, second strings.Builder
	exec.Together(ctx, ask("dpctl/ct-get-nconns", &first), ask("dpctl/ct-get-maxconns", &second))
	return parseCounts(first.String() + " " + second.String())
}

// loadConnections uses every dump, since one may have only a zone or an address family.
func loadConnections(ctx context.Context, s *Sample, files Files) error {
	if err := s.Await(Northbound); err != nil {
		return err
	}
	s.DecodeIntent()
	table := &conntrack.Table{Scope: conntrack.None, Required: s.Request.AllConnections}
	if table.Required {
		s.Connections = table
	}
	sieve := newSieve(table, s.Intent)
	return files.ReadEach(ctx, Connections, func(name string, r io.Reader) error {
		s.Connections = table
		return sieve.Read(name, r)
	})
}

func writeConnections(e *evidence.Evidence) Writer {
	if e.Connections == nil {
		return nil
	}
	return e.Connections.Write
}

// newSieve keeps the entries for the intent's VIPs. It does not know which load balancer
// a zone uses, so it trusts only a backend that all those with the VIP have.
func newSieve(table *conntrack.Table, intent *ovnnb.Intent) *conntrack.Sieve {
	index := sync.OnceValue(func() backendIndex { return indexBackends(everyVIP(intent)) })
	return &conntrack.Sieve{Table: table, Classify: func(e *conntrack.Entry) (forVIP, toBackend bool) {
		vip, backend := e.Original.To, e.Reply.From
		rows := index().rows
		if rows[vip] == 0 {
			vip, backend = netip.AddrPortFrom(vip.Addr(), 0), netip.AddrPortFrom(backend.Addr(), 0)
		}
		return rows[vip] > 0, index().listed[[2]netip.AddrPort{vip, backend}] == rows[vip]
	}}
}

// A backendIndex counts the rows that have a VIP, and those of them that list a backend.
type backendIndex struct {
	rows   map[netip.AddrPort]int32
	listed map[[2]netip.AddrPort]int32
}

func indexBackends(vips []ovnnb.VIP) backendIndex {
	index := backendIndex{map[netip.AddrPort]int32{}, map[[2]netip.AddrPort]int32{}}
	for _, v := range vips {
		index.rows[v.Addr]++
		for _, backend := range slices.Compact(slices.SortedFunc(slices.Values(v.Backends), netip.AddrPort.Compare)) {
			index.listed[[2]netip.AddrPort{v.Addr, backend}]++
		}
	}
	return index
}
