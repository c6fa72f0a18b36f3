package text

import (
	"errors"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

var errUnbalanced = errors.New("unbalanced parentheses")

// terms yields the parts of s between commas and spaces, keeping whatever is
// in parentheses or quotes together.
func terms(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var start, depth int
		quoted := false
		for i := range len(s) {
			switch c := s[i]; {
			case c == '"':
				quoted = !quoted
			case quoted:
			case c == '(':
				depth++
			case c == ')':
				depth--
			case depth == 0 && c == ',', depth == 0 && c == ' ':
				if i > start && !yield(s[start:i]) {
					return
				}
				start = i + 1
			}
		}
		if start < len(s) {
			yield(s[start:])
		}
	}
}

func balanced(s string) bool { return strings.Count(s, "(") == strings.Count(s, ")") }

// split separates name=value, name:value and name(value).
func split(term string) (name, value string) {
	for at := range len(term) {
		switch term[at] {
		case '(':
			return term[:at], strings.TrimSuffix(term[at+1:], ")")
		case '=', ':':
			return term[:at], term[at+1:]
		}
	}
	return term, ""
}

func number[T uint8 | uint16 | uint32 | uint64](s string) (T, bool) {
	n, err := strconv.ParseUint(s, 0, 64)
	return T(n), err == nil && uint64(T(n)) == n
}

func wideNumber(s string) (openflow.Bits, bool) {
	digits, isHex := strings.CutPrefix(s, "0x")
	if !isHex || len(digits) <= 16 {
		n, ok := number[uint64](s)
		return openflow.Uint(n), ok
	}
	hi, hiErr := strconv.ParseUint(digits[:len(digits)-16], 16, 64)
	lo, loErr := strconv.ParseUint(digits[len(digits)-16:], 16, 64)
	return openflow.Bits{Hi: hi, Lo: lo}, hiErr == nil && loErr == nil
}

// fieldValue reads a value of f and its optional mask.
func fieldValue(f *openflow.Field, s string) (value, mask openflow.Bits, ok bool) {
	mask = openflow.Ones(f.Width)
	if named, ok := namedValue(f, s); ok {
		return openflow.Uint(named.Value), openflow.Uint(named.Mask).And(mask), true
	}
	text, maskText, masked := strings.Cut(s, "/")
	value, ok = plainValue(f, text)
	if !ok {
		return value, mask, false
	}
	if masked {
		address := f.Notation == openflow.IPv4 || f.Notation == openflow.IPv6
		if prefix, isNumber := number[uint8](maskText); address && isNumber && prefix <= f.Width {
			mask = openflow.Ones(prefix).Shl(f.Width - prefix)
		} else {
			var given openflow.Bits
			given, ok = plainValue(f, maskText)
			mask = mask.And(given)
		}
	}
	return value.And(mask), mask, ok
}

func plainValue(f *openflow.Field, s string) (openflow.Bits, bool) {
	switch f.Notation {
	case openflow.IPv4, openflow.IPv6:
		addr, err := netip.ParseAddr(s)
		return openflow.FromAddr(addr), err == nil && addr.BitLen() == int(f.Width)
	case openflow.MAC:
		mac, err := net.ParseMAC(s)
		if err != nil || len(mac) != 6 {
			return openflow.Bits{}, false
		}
		return openflow.FromBytes(mac), true
	default:
		return wideNumber(s)
	}
}

func namedValue(f *openflow.Field, s string) (openflow.Masked, bool) {
	switch f.Notation {
	case openflow.CTFlags:
		return flags(openflow.CTFlagList, s)
	case openflow.TCPFlagNames:
		return flags(openflow.TCPFlagList, s)
	case openflow.Fragment:
		named, ok := openflow.FragmentNames[s]
		return named, ok
	case openflow.Port:
		port, ok := openflow.PortNames[s]
		return openflow.Masked{Value: uint64(port), Mask: 0xffff}, ok
	default:
		return openflow.Masked{}, false
	}
}

// flags reads "+new-est", which leaves the others free, or "new|trk", which does not.
func flags(names []string, s string) (result openflow.Masked, ok bool) {
	if s != "" && s[0] != '+' && s[0] != '-' {
		result.Mask = ^uint64(0)
		s = "+" + strings.ReplaceAll(s, "|", "+")
	}
	for s != "" {
		end := strings.IndexAny(s[1:], "+-") + 1
		if end == 0 {
			end = len(s)
		}
		bit := slices.Index(names, s[1:end])
		if bit < 0 {
			return result, false
		}
		result.Mask |= 1 << bit
		if s[0] == '+' {
			result.Value |= 1 << bit
		}
		s = s[end:]
	}
	return result, result.Mask != 0
}

// fieldRange reads NAME, NAME[], NAME[bit] or NAME[first..last].
func fieldRange(s string) (openflow.Range, bool) {
	name, bits, _ := strings.Cut(strings.TrimSuffix(s, "]"), "[")
	f := openflow.FieldNamed(name)
	if f == nil {
		return openflow.Range{}, false
	}
	if bits == "" {
		return f.All(), true
	}
	firstText, lastText, several := strings.Cut(bits, "..")
	if !several {
		lastText = firstText
	}
	first, firstOK := number[uint8](firstText)
	last, lastOK := number[uint8](lastText)
	r, ok := openflow.NewRange(f, int(first), int(last)-int(first)+1)
	return r, ok && firstOK && lastOK
}
