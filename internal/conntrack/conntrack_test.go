package conntrack

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	plainTuples = "src=10.0.0.3 dst=10.96.0.10 sport=4000 dport=53 src=10.0.0.4 dst=10.0.0.3 sport=5353 dport=4000"
	ovsTuples   = "orig=(src=10.0.0.3,dst=10.96.0.10,sport=4000,dport=53)," +
		"reply=(src=10.0.0.4,dst=10.0.0.3,sport=5353,dport=4000)"
)

// lines gives what follows the tuples when each is printed again, or "" if it is refused.
var lines = map[string]string{
	"udp      17 119 " + plainTuples + " [ASSURED] mark=2 zone=18 use=1": "zone=18," +
		"status=SEEN_REPLY|ASSURED|CONFIRMED,timeout=119,mark=2",
	"ipv4     2 tcp      6 7 TIME_WAIT " + plainTuples + " mark=10 secctx=a:b use=1": "zone=0," +
		"status=SEEN_REPLY|CONFIRMED,timeout=7,mark=10,protoinfo=(state=CLOSING)",
	"tcp      6 113 SYN_SENT " + strings.Replace(plainTuples, "53 ", "53 packets=1 [UNREPLIED] ", 1): "zone=0," +
		"status=CONFIRMED,timeout=113,mark=0,protoinfo=(state=SYN_SENT)",
	"udp      17 " + plainTuples + " [OFFLOAD] mark=2 zone=3": "zone=3,status=SEEN_REPLY|CONFIRMED,mark=2",
	"udp," + ovsTuples + ",zone=18,mark=2":                    "zone=18,mark=2",
	"udp," + ovsTuples + ",id=1,zone=18,status=0,timeout=29":  "zone=18,timeout=29,mark=0",
	"sctp," + ovsTuples + ",status=SEEN_REPLY|CONFIRMED,labels=0x2,protoinfo=(state=ESTABLISHED,vtag_orig=1)": "zone=0," +
		"status=SEEN_REPLY|CONFIRMED,mark=0,protoinfo=(state=ESTABLISHED)",
	"icmp,orig=(src=10.0.0.3,dst=10.0.0.4,id=1,type=8,code=0),reply=(src=10.0.0.4,dst=10.0.0.3,id=1)": "",
	"[NEW] udp 17 30 " + plainTuples:     "",
	"udp 17 30 " + plainTuples[:60]:      "",
	"udp," + ovsTuples + ",zone=70000":   "",
	"udp," + ovsTuples + "," + ovsTuples: "",
}

func TestBothToolsLinesAreRead(t *testing.T) {
	for line, want := range lines {
		e, ok := ParseEntry(line)
		if assert.Equal(t, want != "", ok, line) && ok {
			assert.Equal(t, protocolNames[e.Protocol]+","+ovsTuples+","+want, e.String())
		}
	}
}

func keepAll(*Entry) (forVIP, toBackend bool) { return true, false }

func read(tb testing.TB, files ...string) *Table {
	tb.Helper()
	sieve := Sieve{Table: &Table{Scope: None}, Classify: keepAll}
	for pair := range slices.Chunk(files, 2) {
		require.True(tb, Sniff(pair[0], []byte(pair[1])), pair[1])
		require.NoError(tb, sieve.Read(pair[0], strings.NewReader(pair[1])))
	}
	return sieve.Table
}

func TestFilesAddUp(t *testing.T) {
	table := read(t,
		"a", "$ ovs-appctl dpctl/dump-conntrack\nudp,"+ovsTuples+",zone=18,mark=2\nudp,"+ovsTuples+",zone=1",
		"b", "udp 17 119 "+plainTuples+" [ASSURED] mark=2 zone=18\n",
		"c", "default limit=0\nzone=18,limit=8,count=7\nzone=3,limit=0,count=2\n",
		"proc/sys/net/netfilter/nf_conntrack_count", "189\n",
		"d", "net.netfilter.nf_conntrack_max = 200\n")
	require.Len(t, table.Entries, 1, "the last line of the first is cut")
	assert.Equal(t, Assured, table.Entries[0].Traffic)
	assert.Equal(t, &Table{
		Entries: table.Entries, Scope: Saved, Limits: []Limit{{18, 8, 7}}, LimitsRead: true, Count: 189, Max: 200,
	}, table)

	table.Scope, table.Failure = Client, "two\nlines"
	var captured strings.Builder
	require.NoError(t, table.Write(&captured))
	assert.Equal(t, table, read(t, "connections.txt", captured.String()))

	assert.Equal(t, Saved, read(t, "e", "conntrack v1.4.8 (conntrack-tools): 0 flow entries have been shown.\n").Scope)
	assert.Equal(t, None, read(t, "c", "default limit=0\n").Scope)
}

func TestOtherFilesAreNotTaken(t *testing.T) {
	for _, text := range []string{
		"", "200\n", "Jan 1 kernel: nf_conntrack: table full, dropping packet\n",
		"recirc_id(0),ipv4(src=10.0.0.1), packets:0, actions:ct(zone=3)\n",
		"udp," + ovsTuples + "\n table=0, priority=0 actions=drop\n",
	} {
		assert.False(t, Sniff("file", []byte(text)), text)
	}
}

func TestIdleTimeFollowsFromTheTimeout(t *testing.T) {
	for line, want := range map[string]time.Duration{
		"udp 17 29 " + plainTuples + " [UNREPLIED]":                 1,
		"udp 17 29 " + plainTuples + " [ASSURED]":                   91,
		"udp 17 178 " + plainTuples + " [ASSURED]":                  2,
		"tcp 6 431000 ESTABLISHED " + plainTuples + " [ASSURED]":    1000,
		"tcp 6 299 ESTABLISHED " + plainTuples + " [ASSURED]":       1,
		"udp 17 3000 " + plainTuples + " [UNREPLIED]":               -1,
		"udp," + ovsTuples + ",status=SEEN_REPLY|ASSURED|CONFIRMED": -1,
	} {
		e, _ := ParseEntry(line)
		idle, known := e.Idle()
		assert.Equal(t, want >= 0, known, line)
		assert.Equal(t, max(want, 0)*time.Second, idle, line)
	}
}

// dumpOf prints entries with a client each. Only the last is not at the backend 10.0.0.4.
func dumpOf(count int) io.Reader {
	r, w := io.Pipe()
	go func() {
		defer w.Close()
		var lines []byte
		for i := range count {
			lines = fmt.Appendf(lines, "udp,orig=(src=11.%d.%d.%d,dst=10.96.0.10,sport=1,dport=53),"+
				"reply=(src=10.0.0.%d,dst=10.0.0.3,sport=53,dport=1),zone=18,mark=2\n", i>>16, i>>8&255, i&255, 4+(i+1)/count)
			if len(lines) > 1<<16 || i == count-1 {
				_, _ = w.Write(lines) // the reader reads to the end
				lines = lines[:0]
			}
		}
	}()
	return r
}

func sieveDump(tb testing.TB, count int, backend byte) *Sieve {
	tb.Helper()
	sieve := &Sieve{Table: &Table{}, Classify: func(e *Entry) (forVIP, toBackend bool) {
		return true, e.Reply.From.Addr().As4()[3] == backend
	}}
	require.NoError(tb, sieve.ReadEntries(dumpOf(count)))
	return sieve
}

func TestHealthyEntriesCrowdOutNoOther(t *testing.T) {
	table := sieveDump(t, 3*MostKept, 4).Table
	require.Len(t, table.Entries, MostKept+1)
	assert.Equal(t, "10.0.0.5:53", table.Entries[MostKept].Reply.From.String())
	assert.False(t, table.Cut)
	assert.True(t, sieveDump(t, 2*MostKept, 9).Table.Cut)
}

func BenchmarkAMillionEntries(b *testing.B) {
	for b.Loop() {
		sieve := sieveDump(b, 1_000_000, 9)
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-kept")
		runtime.KeepAlive(sieve)
	}
}

func attribute(kind uint16, values ...[]byte) []byte {
	value := slices.Concat(values...)
	header := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(4+len(value))), kind)
	return slices.Concat(header, value, make([]byte, -len(value)&3))
}

func message(kind uint16, body ...[]byte) []byte {
	whole := append(make([]byte, messageHeader), slices.Concat(body...)...)
	binary.NativeEndian.PutUint32(whole, uint32(len(whole)))
	binary.NativeEndian.PutUint16(whole[4:], kind)
	return whole
}

func entryMessage() []byte {
	const nested = 0x8000
	tuple := func(kind uint16, from, to []byte) []byte {
		return attribute(nested|kind, attribute(nested|1, attribute(1, from[:4]), attribute(2, to[:4])),
			attribute(nested|2, attribute(1, []byte{TCP}), attribute(2, from[4:]), attribute(3, to[4:])))
	}
	client := []byte{10, 0, 0, 3, 0x0f, 0xa0}
	return message(messageEntry, make([]byte, familyHeader),
		tuple(1, client, []byte{10, 96, 0, 10, 0, 53}), tuple(2, []byte{10, 0, 0, 4, 0x14, 0xe9}, client),
		attribute(18, []byte{0, 18}), attribute(3, []byte{0, 0, 0, 0xe}), attribute(8, []byte{0, 0, 0, 2}),
		attribute(7, []byte{0, 0, 1, 0}), attribute(nested|4, attribute(nested|1, attribute(1, []byte{3}))))
}

func TestTheKernelsMessagesAreRead(t *testing.T) {
	var seen []string
	visit := func(e Entry) { seen = append(seen, e.String()) }
	done, err := decodeDatagram(append(entryMessage(), message(messageDone, make([]byte, 4))...), visit)
	require.NoError(t, err)
	assert.True(t, done)
	assert.Equal(t, []string{"tcp," + ovsTuples +
		",zone=18,status=SEEN_REPLY|ASSURED|CONFIRMED,timeout=256,mark=2,protoinfo=(state=ESTABLISHED)"}, seen)

	_, err = decodeDatagram(message(messageError, []byte{0xff, 0xff, 0xff, 0xff}), visit)
	require.ErrorIs(t, err, syscall.EPERM)
	_, err = decodeDatagram(entryMessage()[:40], visit)
	require.ErrorIs(t, err, errMalformed)
}

// FuzzRead holds what a capture gives back to what went into it.
func FuzzRead(f *testing.F) {
	for line := range lines {
		f.Add(line + "\n")
	}
	f.Add(header + `{"scope":"all","limits":[{"zone":1,"max":2}]}` + "\nzone=3,limit=4,count=5\nnf_conntrack_max:7\n")
	f.Fuzz(func(t *testing.T, text string) {
		Sniff("file", []byte(text))
		first := Sieve{Table: &Table{}, Classify: keepAll}
		if first.Read("file", strings.NewReader(text)) != nil {
			return
		}
		var captured bytes.Buffer
		require.NoError(t, first.Table.Write(&captured))
		again := read(t, "file", captured.String())
		assert.Equal(t, first.Table.Entries, again.Entries)
		assert.Equal(t, first.Table.Limits, again.Limits)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(entryMessage())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeDatagram(data, func(e Entry) {
			again, _ := ParseEntry(e.String())
			assert.Equal(t, e, again)
		})
	})
}
