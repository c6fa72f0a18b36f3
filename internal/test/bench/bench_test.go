//go:build linux

package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

func services(count int) []ovntest.Service {
	all := make([]ovntest.Service, count)
	for i := range all {
		var backends []string
		for host := 3 * i; host < 3*i+3; host++ {
			backends = append(backends, fmt.Sprintf("10.%d.%d.%d:8080", 128+host/62500, host/250%250, host%250+3))
		}
		all[i] = ovntest.Service{Name: fmt.Sprint("demo/svc", i), VIPs: map[string]string{fmt.Sprintf("172.30.%d.%d:80", i/250, i%250+1): strings.Join(backends, ",")}}
	}
	return all
}

type rig struct {
	*ovntest.Node
	b      *testing.B
	binary string
}

func start(b *testing.B, pods int, all []ovntest.Service) rig {
	b.Helper()
	r := rig{ovntest.Start(b, ovntest.Config{Pods: pods}), b, filepath.Join(b.TempDir(), "ovnverify")}
	out, err := exec.CommandContext(b.Context(), "go", "build", "-o", r.binary, "../../../cmd/ovnverify").CombinedOutput()
	require.NoError(b, err, "%s", out)
	r.AddServices(all...)
	r.Sync()
	b.ReportMetric(0, "ns/op")
	return r
}

// run returns a program's time and peak memory, and requires its exit status.
// Linux counts this process's memory too, so a small figure is an upper bound.
func (r rig) run(status int, program string, args ...string) (seconds, mebibytes float64) {
	cmd, began := r.Command(r.b.Context(), program, args...), time.Now()
	err := cmd.Run()
	require.Equal(r.b, status, cmd.ProcessState.ExitCode(), "%s: %v", program, err)
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return time.Since(began).Seconds(), float64(usage.Maxrss) / 1024
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// measure reports a command's median time and highest memory.
func (r rig) measure(name string, status int, args ...string) {
	var times, memory []float64
	for range 3 {
		seconds, mebibytes := r.run(status, r.binary, append(args, "--settle=0s")...)
		times, memory = append(times, seconds), append(memory, mebibytes)
	}
	r.b.ReportMetric(median(times), name+"-s")
	r.b.ReportMetric(slices.Max(memory), name+"-MiB")
}

// BenchmarkBounds has what no check can be faster than, and the slowest check.
func BenchmarkBounds(b *testing.B) {
	for _, s := range sizes {
		b.Run(fmt.Sprint(s.services), func(b *testing.B) {
			r := start(b, 245, services(s.services))
			floor, hold := r.floor(2 * s.services)
			b.ReportMetric(floor.Seconds(), "floor-s")
			b.ReportMetric(hold.Seconds(), "longest-hold-s")
			r.OFCtl("del-groups", "br-int")
			r.measure("all-broken", 1, "check")
		})
	}
}

// floor asks for what a check does and discards it. A request holds
// ovs-vswitchd until the first byte of its reply.
func (r rig) floor(groups int) (total, longestHold time.Duration) {
	conn, err := new(net.Dialer).DialContext(r.b.Context(), "unix", filepath.Join(r.Dir, "br-int.mgmt"))
	require.NoError(r.b, err)
	defer conn.Close()
	message := func(kind byte, body ...byte) []byte {
		return append([]byte{6, kind, 0, byte(8 + len(body)), 0, 0, 0, 1}, body...)
	}
	multipart := func(kind byte, body []byte) []byte { return message(18, append([]byte{0, kind, 7: 0}, body...)...) }
	group := func(id uint32) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)<<32) }
	const barrierRequest, barrierReply = 20, 21

	batches := [][]byte{message(0), multipart(6, group(0xfffffffc))}
	for table := range byte(90) {
		if table < 32 || table > 67 {
			batches = append(batches, nil) // the tables between are small, and share a request as in a check
		}
		last := &batches[len(batches)-1]
		*last = append(*last, multipart(1, []byte{table, 4: 255, 255, 255, 255, 255, 255, 255, 255, 33: 1, 35: 4, 39: 0})...)
	}
	for id := range uint32(groups) {
		if id%1024 == 0 {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], multipart(7, group(id+1))...)
	}

	in, began := bufio.NewReaderSize(conn, 1<<18), time.Now()
	for _, batch := range batches {
		asked := time.Now()
		_, err := conn.Write(append(batch, message(barrierRequest)...))
		require.NoError(r.b, err)
		_, err = in.Peek(1)
		longestHold = max(longestHold, time.Since(asked))
		for header := [8]byte{}; err == nil && header[1] != barrierReply; {
			_, err = io.ReadFull(in, header[:])
			if err == nil {
				_, err = in.Discard(int(binary.BigEndian.Uint16(header[2:])) - len(header))
			}
		}
		require.NoError(r.b, err)
	}
	return time.Since(began), longestHold
}

// BenchmarkShapes runs each shape at two sizes, one four times the other.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range []struct {
		name  string
		build func(b *testing.B, scale int) rig
	}{
		{"one-load-balancer", func(b *testing.B, scale int) rig {
			shared := ovntest.Service{Name: "demo/all", VIPs: map[string]string{}}
			for _, s := range services(1000 * scale) {
				for vip, backends := range s.VIPs {
					shared.VIPs[vip] = backends
				}
			}
			return start(b, 2, []ovntest.Service{shared})
		}},
		{"switches", func(b *testing.B, scale int) rig {
			r := start(b, 2, services(200))
			group := strings.TrimSpace(r.NBCtl("get", "Load_Balancer_Group", "clusterLBGroup", "_uuid"))
			r.script(30*scale, "-- ls-add s%[1]d -- add Logical_Switch s%[1]d load_balancer_group "+group+
				" -- lrp-add ovn_cluster_router r%[1]d 0a:00:00:00:00:%02[1]x 10.1.%[1]d.1/24 -- lsp-add s%[1]d p%[1]d"+
				" -- set Logical_Switch_Port p%[1]d type=router addresses=router options:router-port=r%[1]d")
			return r
		}},
		{"acls", func(b *testing.B, scale int) rig {
			r := start(b, 2, services(500))
			r.script(1000*scale, "-- acl-add node1 from-lport %[1]d ip4.dst==192.0.2.1&&tcp.dst==%[1]d allow-related")
			return r
		}},
		{"vips-and-conjunctive-acls", func(b *testing.B, scale int) rig {
			r := start(b, 2, services(1000*scale))
			// Every VIP's packet meets the clause that all of them share.
			r.script(500*scale, "-- acl-add node1 from-lport 1000 ip4.dst=={192.0.2.1,192.0.2.3}&&tcp.dst=={80,1%04[1]d}&&tcp.src=={1,%[1]d} allow-related")
			require.Contains(b, r.OFCtl("dump-flows", "br-int", "tcp,tp_dst=80"), "conjunction(")
			return r
		}},
	} {
		for _, scale := range []int{1, 4} {
			b.Run(fmt.Sprintf("%s-x%d", shape.name, scale), func(b *testing.B) { shape.build(b, scale).measure("check", 0, "check") })
		}
	}
}

// script repeats ovn-nbctl commands for the numbers from 1 to count.
func (r rig) script(count int, format string) {
	var args []string
	for i := range count {
		args = append(args, strings.Fields(fmt.Sprintf(format, i+1))...)
	}
	r.NBCtl(args...)
	r.Sync()
}
