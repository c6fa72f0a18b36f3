//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// writeObjects saves what kubectl prints for the Services, a file for each kind.
// It holds one object at a time, since a child's peak memory includes this process's.
func writeObjects(b *testing.B, all []ovntest.Service) (dir string) {
	b.Helper()
	dir = b.TempDir()
	for resource, object := range map[string]func(name, vip, backends string) string{
		"services":       func(name, vip, _ string) string { return fixture.Service(name, strings.TrimSuffix(vip, ":80")) },
		"endpointslices": func(name, _, backends string) string { return fixture.Slice(name, backends) },
	} {
		f, err := os.Create(filepath.Join(dir, resource))
		require.NoError(b, err)
		separator := `{"apiVersion": "v1", "items": [`
		for _, s := range all {
			for vip, backends := range s.VIPs {
				text := bytes.NewBufferString(separator)
				require.NoError(b, json.Indent(text, []byte(object(s.Name, vip, backends)), "        ", "    "))
				_, err := text.WriteTo(f)
				require.NoError(b, err)
				separator = ",\n        "
			}
		}
		fmt.Fprintln(f, `], "kind": "List"}`)
		require.NoError(b, f.Close())
	}
	return dir
}

// A cost is the median time of some runs, on the clock and on the processors, and their highest memory.
type cost struct{ seconds, cpu, mebibytes []float64 }

func (c *cost) add(b *testing.B, status int, cmd *exec.Cmd) string {
	b.Helper()
	began := time.Now()
	out, err := cmd.CombinedOutput()
	require.Equal(b, status, cmd.ProcessState.ExitCode(), "%v: %.2000s", err, out)
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	c.seconds, c.mebibytes = append(c.seconds, time.Since(began).Seconds()), append(c.mebibytes, float64(usage.Maxrss)/1024)
	c.cpu = append(c.cpu, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	return string(out)
}

func (c *cost) report(b *testing.B, name string) {
	b.Helper()
	b.ReportMetric(median(c.seconds), name+"-s")
	b.ReportMetric(median(c.cpu), name+"-cpu-s")
	b.ReportMetric(slices.Max(c.mebibytes), name+"-MiB")
}

// BenchmarkKubernetes leaves out kubectl's and the API server's own work: a script prints the lists.
func BenchmarkKubernetes(b *testing.B) {
	all := services(10000)
	r, kubectl := start(b, 245, all), filepath.Join(writeObjects(b, all), "kubectl")
	require.NoError(b, os.WriteFile(kubectl, []byte("#!/bin/sh\n"+`cat "${0%/*}/$2" 2>/dev/null || echo '{"items": []}'`), 0o700))
	const pairs = 31 // the difference of two medians is noisier than either
	var without, with cost
	for range pairs {
		without.add(b, 0, r.Command(b.Context(), r.binary, "check"))
		require.NotContains(b, with.add(b, 0, r.Command(b.Context(), r.binary, "check", "--kubernetes", "--kubectl", kubectl)), "Kubernetes")
	}
	without.report(b, "without")
	with.report(b, "with")
}

// BenchmarkMustGather has one real node's databases, under many names.
func BenchmarkMustGather(b *testing.B) {
	all := services(200)
	r, objects := start(b, 2, all), writeObjects(b, all)
	databases := map[string]string{"nbdb": r.Run("ovsdb-client", "backup", r.NB), "sbdb": r.Run("ovsdb-client", "backup", r.SB)}
	dir := b.TempDir()
	for node := 1; node <= 200; node++ {
		for suffix, data := range databases {
			path := filepath.Join(dir, fmt.Sprintf("ovnkube-node-%03d_%s", node, suffix))
			require.NoError(b, os.WriteFile(path, fixture.Renamed([]byte(data), r.Name, fmt.Sprint("worker", node)), 0o600))
		}
		if node != 50 && node != 200 {
			continue
		}
		var peers, services cost
		for range 3 {
			const unknown = 3 // it has no flows
			require.Contains(b, peers.add(b, unknown, r.Command(b.Context(), r.binary, "cluster", "--from", dir)), fmt.Sprint(node, " nodes agree on 200"))
			services.add(b, unknown, r.Command(b.Context(), r.binary, "cluster", "--from", dir, "--from", objects))
		}
		peers.report(b, fmt.Sprint(node, "-peers"))
		services.report(b, fmt.Sprint(node, "-services"))
	}
}
