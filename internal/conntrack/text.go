package conntrack

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// The kernel's settings that say how full its table is.
const (
	CountFile = "/proc/sys/net/netfilter/nf_conntrack_count"
	MaxFile   = "/proc/sys/net/netfilter/nf_conntrack_max"
)

// header begins a capture's file. The rest of the line is the Table, as JSON.
const header = "# ovnverify connections "

// Sniff reports whether a saved file is one that [Sieve.Read] takes. A prompt may come first.
func Sniff(name string, head []byte) bool {
	if isSetting(name) || bytes.HasPrefix(head, []byte(header)) {
		return true
	}
	// ICMP and other protocols may fill the first lines.
	const firstBytes = 2048
	start := head[:min(len(head), firstBytes)]
	has := func(sign string) bool { return bytes.Contains(start, []byte(sign)) }
	if !slices.ContainsFunc([]string{"src=", "conntrack", "default limit="}, has) {
		return false
	}
	const firstLines = 3
	lines := strings.SplitN(string(start), "\n", firstLines+1)
	hasFlows := bytes.Contains(head, []byte(" actions=")) // a paste of both is read for those
	return slices.ContainsFunc(lines[:min(len(lines), firstLines)], isOurs) && !hasFlows
}

func isSetting(name string) bool {
	return slices.Contains([]string{path.Base(CountFile), path.Base(MaxFile)}, path.Base(name))
}

func isOurs(line string) bool {
	line = strings.TrimSpace(line)
	_, _, isCount := parseCount(line)
	return isDumpLine(line) || isCount || strings.HasPrefix(line, "default limit=")
}

// isDumpLine knows an entry of any protocol, and the summary that is all of an empty dump.
func isDumpLine(line string) bool {
	first, rest, _ := strings.Cut(line, " ")
	switch first {
	case "conntrack":
		return strings.HasSuffix(rest, "flow entries have been shown.")
	case "ipv4", "ipv6", "tcp", "udp", "sctp", "icmp", "icmpv6", "gre", "unknown":
		return strings.Count(rest, " src=") == 2
	}
	return strings.Contains(first, ",orig=(src=")
}

// Read takes a saved file: a dump, the zones' limits, the kernel's settings, or what [Table.Write] wrote.
func (s *Sieve) Read(name string, r io.Reader) error {
	captured := false
	return savedtext.EachLine(r, func(l savedtext.Line) error {
		line := strings.TrimSpace(l.Text)
		if isSetting(name) {
			line = path.Base(name) + ":" + line
		}
		if text, ok := strings.CutPrefix(line, header); ok {
			captured = true
			return s.Table.restore(text)
		}
		e, isEntry := ParseEntry(line)
		if isEntry && l.Ended { // a line that is cut may lack its zone, or half of it
			s.Add(e)
		}
		if !isEntry && !isDumpLine(line) {
			s.Table.readUsage(line)
		} else if !captured {
			s.Table.Widen(Saved)
		}
		return nil
	})
}

// ReadEntries takes what "dpctl/dump-conntrack" prints.
func (s *Sieve) ReadEntries(r io.Reader) error {
	return savedtext.EachText(r, func(line string) {
		if e, ok := ParseEntry(line); ok {
			s.Add(e)
		}
	})
}

// ReadLimits takes what "dpctl/ct-get-limits" prints, and reports whether zones that it does not list have a limit.
func (t *Table) ReadLimits(r io.Reader) (hasDefault bool, err error) {
	err = savedtext.EachText(r, func(line string) {
		t.readUsage(line)
		if limit, ok := strings.CutPrefix(line, "default limit="); ok {
			hasDefault = limit != "0"
		}
	})
	return hasDefault, err
}

func (t *Table) readUsage(line string) {
	var limit Limit
	if strings.HasPrefix(line, "default limit=") {
		t.LimitsRead = true
	} else if setting, n, ok := parseCount(line); ok && setting == "count" {
		t.Count = n
	} else if ok {
		t.Max = n
	} else if _, err := fmt.Sscanf(line, "zone=%d,limit=%d,count=%d", &limit.Zone, &limit.Max, &limit.Count); err == nil {
		t.addLimit(limit)
	}
}

// addLimit keeps the limits in the order of their zones, each once.
func (t *Table) addLimit(limit Limit) {
	byZone := func(l Limit, zone uint16) int { return int(l.Zone) - int(zone) }
	if i, known := slices.BinarySearchFunc(t.Limits, limit.Zone, byZone); !known && limit.Max > 0 {
		t.Limits = slices.Insert(t.Limits, i, limit)
	}
}

// parseCount reads the kernel's count or max, as sysctl or grep prints it.
func parseCount(line string) (setting string, n int, ok bool) {
	before, rest, _ := strings.Cut(line, "nf_conntrack_")
	setting, value, _ := strings.Cut(strings.Replace(rest, " = ", ":", 1), ":")
	if !slices.Contains([]string{"", "net.netfilter.", "/proc/sys/net/netfilter/"}, before) {
		return "", 0, false
	}
	if setting != "count" && setting != "max" {
		return "", 0, false
	}
	number, err := strconv.ParseUint(value, 10, 31)
	return setting, int(number), err == nil
}

// restore adds a capture's header to what other files have said.
func (t *Table) restore(text string) error {
	var captured Table
	if err := json.Unmarshal([]byte(text), &captured); err != nil {
		return errs.Newf(errs.ErrMalformed, "its first line is damaged: %w", err)
	}
	t.Widen(captured.Scope)
	t.Cut = t.Cut || captured.Cut
	t.Required = t.Required || captured.Required
	t.LimitsRead = t.LimitsRead || captured.LimitsRead
	t.Failure = captured.Failure
	for _, limit := range captured.Limits {
		t.addLimit(limit)
	}
	if captured.Max > 0 {
		t.Count, t.Max = captured.Count, captured.Max
		t.Userspace = captured.Userspace
	}
	return nil
}

var (
	statusText = map[Traffic]string{
		Unreplied: ",status=CONFIRMED", Replied: ",status=SEEN_REPLY|CONFIRMED",
		Assured: ",status=SEEN_REPLY|ASSURED|CONFIRMED",
	}
	phaseText = map[Phase]string{
		Opening: ",protoinfo=(state=SYN_SENT)", Established: ",protoinfo=(state=ESTABLISHED)",
		Closing: ",protoinfo=(state=CLOSING)",
	}
)

// Write prints a header, and then the entries as ovs-appctl does.
func (t *Table) Write(w io.Writer) error {
	rest, err := json.Marshal(t)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s%s\n", header, rest)
	for _, e := range t.Entries {
		fmt.Fprintln(out, e)
	}
	return out.Flush()
}

func (e Entry) String() string {
	timeout := ""
	if e.HasTimeout {
		timeout = fmt.Sprint(",timeout=", int64(e.Timeout.Seconds()))
	}
	return fmt.Sprintf("%s,orig=(%s),reply=(%s),zone=%d%s%s,mark=%d%s", protocolNames[e.Protocol],
		e.Original, e.Reply, e.Zone, statusText[e.Traffic], timeout, e.Mark, phaseText[e.Phase])
}

func (t Tuple) String() string {
	return fmt.Sprintf("src=%s,dst=%s,sport=%d,dport=%d", t.From.Addr(), t.To.Addr(), t.From.Port(), t.To.Port())
}
