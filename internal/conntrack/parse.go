package conntrack

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// ParseEntry reads a line of "conntrack -L", in its plain or extended form, or of "ovs-appctl dpctl/dump-conntrack".
// It refuses other protocols than a load balancer's.
func ParseEntry(line string) (_ Entry, ok bool) {
	var p entryParser
	for word := range strings.FieldsFuncSeq(line, isSeparator) {
		if key, value, found := strings.Cut(word, "="); found {
			p.pair(key, value)
		} else {
			p.word(word)
		}
		if p.bad {
			return Entry{}, false
		}
	}
	if p.read != [4]int{2, 2, 2, 2} {
		return Entry{}, false
	}
	end := func(i int) netip.AddrPort { return netip.AddrPortFrom(p.addresses[i], p.ports[i]) }
	p.Original, p.Reply = Tuple{end(0), end(1)}, Tuple{end(2), end(3)}
	return p.Entry, true
}

func isSeparator(c rune) bool { return c == ' ' || c == ',' || c == '(' || c == ')' }

// An entryParser takes both tools' forms, which have the same keys in the same order.
type entryParser struct {
	Entry
	// The original's source and destination, then the reply's.
	addresses [4]netip.Addr
	ports     [4]uint16
	// read counts the src, dst, sport and dport so far.
	read [4]int
	// numbers counts those after the protocol's name, which only conntrack prints.
	numbers int
	bad     bool
}

func (p *entryParser) word(word string) {
	isNumber := word[0] >= '0' && word[0] <= '9'
	switch {
	case p.Protocol == 0:
		p.Protocol = protocolNumber(word)
		isFamily := isNumber || word == "ipv4" || word == "ipv6"
		p.bad = p.Protocol == 0 && !isFamily
	case word == "[UNREPLIED]":
		p.Traffic = Unreplied
	case word == "[ASSURED]":
		p.Traffic = Assured
	case p.read[0] > 0: // a flag that says nothing of the traffic, such as [OFFLOAD]
	case !isNumber:
		p.Phase = phaseOf(word)
	case p.numbers == 0: // the protocol's
		p.numbers++
		p.Traffic = Replied
	default:
		p.setTimeout(word)
	}
}

func (p *entryParser) pair(key, value string) {
	if p.Protocol == 0 {
		p.bad = true
		return
	}
	switch key {
	case "src":
		p.address(0, value)
	case "dst":
		p.address(1, value)
	case "sport":
		p.port(0, value)
	case "dport":
		p.port(1, value)
	case "zone":
		p.Zone = uint16(p.number(value, 16))
	case "mark":
		p.Mark = uint32(p.number(value, 32))
	case "timeout":
		p.setTimeout(value)
	case "state", "state_orig":
		p.Phase = phaseOf(value)
	case "status":
		p.Traffic = trafficOf(value)
	}
}

func (p *entryParser) address(side int, text string) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" || p.read[side] == 2 {
		p.bad = true
		return
	}
	p.addresses[2*p.read[side]+side] = addr
	p.read[side]++
}

func (p *entryParser) port(side int, text string) {
	read := &p.read[2+side]
	if *read == 2 {
		p.bad = true
		return
	}
	p.ports[2**read+side] = uint16(p.number(text, 16))
	*read++
}

func (p *entryParser) number(text string, bits int) uint64 {
	n, err := strconv.ParseUint(text, 0, bits)
	p.bad = p.bad || err != nil
	return n
}

func (p *entryParser) setTimeout(seconds string) {
	p.Timeout, p.HasTimeout = time.Duration(p.number(seconds, 32))*time.Second, true
}

func protocolNumber(name string) uint8 {
	switch name {
	case "tcp":
		return TCP
	case "udp":
		return UDP
	case "sctp":
		return SCTP
	}
	return 0
}

func phaseOf(state string) Phase {
	switch state {
	case "SYN_SENT", "SYN_SENT2", "SYN_RECV", "COOKIE_WAIT", "COOKIE_ECHOED":
		return Opening
	case "ESTABLISHED":
		return Established
	}
	return Closing
}

// trafficOf reads ovs-appctl's status. Every entry of the kernel's is confirmed.
func trafficOf(status string) Traffic {
	switch {
	case strings.Contains(status, "ASSURED"):
		return Assured
	case strings.Contains(status, "SEEN_REPLY"):
		return Replied
	case strings.Contains(status, "CONFIRMED"):
		return Unreplied
	}
	return Untold
}
