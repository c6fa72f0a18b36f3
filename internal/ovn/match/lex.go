package match

import (
	"encoding/json"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	badToken
	nameToken
	numberToken
	stringToken
	addressSetToken
	portGroupToken
	punctuationToken
)

type token struct {
	kind tokenKind
	text string // as written
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
)

var punctuation = []string{"==", "!=", "<=", ">=", "&&", "||", "..", "<", ">", "!", "(", ")", "{", "}", "[", "]", ","}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func inName(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' || c == '.' }
func inNumber(c byte) bool { return isLetter(c) || isDigit(c) || c == ':' || c == '.' }

// nextToken returns the first token of s and the text after it.
func nextToken(s string) (token, string) {
	s = skipBlanks(s)
	if s == "" {
		return token{}, ""
	}
	kind, length := classify(s)
	return token{kind, s[:length]}, s[length:]
}

// skipBlanks skips spaces and comments. A comment that is left open stays.
func skipBlanks(s string) string {
	for s != "" {
		switch {
		case s[0] == ' ', '\t' <= s[0] && s[0] <= '\r':
			s = s[1:]
		case strings.HasPrefix(s, "//"):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*"):
			comment, rest, closed := strings.Cut(s[2:], "*/")
			if !closed || strings.Contains(comment, "\n") {
				return s
			}
			s = rest
		default:
			return s
		}
	}
	return s
}

func classify(s string) (kind tokenKind, length int) {
	switch c := s[0]; {
	case isDigit(c) || startsWithHexAndColon(s):
		length = numberLength(s)
		if strings.HasPrefix(s[length:], "/") {
			length += 1 + numberLength(s[length+1:])
		}
		return numberToken, length
	case c == '"':
		return stringToken, stringLength(s)
	case c == '$':
		return addressSetToken, 1 + nameLength(s[1:])
	case c == '@':
		return portGroupToken, 1 + nameLength(s[1:])
	case isLetter(c) || c == '_':
		return nameToken, nameLength(s)
	case strings.HasPrefix(s, "/*"):
		return badToken, len(s)
	}
	for _, mark := range punctuation {
		if s[0] == mark[0] && strings.HasPrefix(s, mark) {
			return punctuationToken, len(mark)
		}
	}
	return badToken, 1
}

// startsWithHexAndColon tells an address such as fe80::1 from a name.
func startsWithHexAndColon(s string) bool {
	const longestGroup = 4
	colon := strings.IndexByte(s[:min(len(s), longestGroup+1)], ':')
	return colon >= 0 && strings.Trim(s[:colon], hexDigits) == ""
}

func nameLength(s string) (n int) {
	for n < len(s) && inName(s[n]) {
		n++
	}
	return n
}

// numberLength stops before "..", which separates the ends of a bit range.
func numberLength(s string) (n int) {
	for n < len(s) && inNumber(s[n]) && !strings.HasPrefix(s[n:], "..") {
		n++
	}
	return n
}

func stringLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(s)
}

func unquote(text string) (s string, ok bool) {
	if len(text) >= 2 && text[len(text)-1] == '"' && !strings.Contains(text, `\`) {
		return text[1 : len(text)-1], true
	}
	err := json.Unmarshal([]byte(text), &s)
	return s, err == nil
}

// A number is an integer constant in any notation, with its mask.
type number struct {
	value, mask openflow.Bits
	notation    openflow.Notation
	masked      bool
}

func parseNumber(text string) (number, bool) {
	text, maskText, masked := strings.Cut(text, "/")
	n, ok := parsePlainNumber(text)
	if !ok || !masked {
		return n, ok
	}
	mask, ok := parsePlainNumber(maskText)
	isIP := n.notation == openflow.IPv4 || n.notation == openflow.IPv6
	switch {
	case !ok:
		return n, false
	case mask.notation == n.notation, mask.notation == openflow.Hex && text == "0":
		n.mask = mask.value
	case isIP && mask.notation == openflow.Decimal && mask.value.Lo <= uint64(n.width()):
		prefix := uint8(mask.value.Lo)
		n.mask = openflow.Ones(prefix).Shl(n.width() - prefix)
	default:
		return n, false
	}
	n.value, n.masked = n.value.And(n.mask), true
	return n, true
}

func parsePlainNumber(text string) (n number, ok bool) {
	const macLength = len("00:00:00:00:00:00")
	n.mask = openflow.Ones(128)
	switch {
	case strings.Trim(text, digits) == "":
		value, err := strconv.ParseUint(text, 10, 64)
		n.value, n.notation = openflow.Uint(value), openflow.Decimal
		leadingZero := len(text) > 1 && text[0] == '0'
		return n, err == nil && !leadingZero
	case strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X"):
		hex := "0" + text[2:]
		split := max(len(hex)-16, 1)
		hi, hiErr := strconv.ParseUint(hex[:split], 16, 64)
		lo, loErr := strconv.ParseUint(hex[split:], 16, 64)
		n.value, n.notation = openflow.Bits{Hi: hi, Lo: lo}, openflow.Hex
		return n, hiErr == nil && loErr == nil
	case len(text) == macLength && strings.Count(text, ":") == 5:
		if mac, err := net.ParseMAC(text); err == nil {
			n.value, n.notation = openflow.FromBytes(mac), openflow.MAC
			return n, true
		}
	}
	addr, err := netip.ParseAddr(text)
	n.value, n.notation = openflow.FromAddr(addr), openflow.IPv6
	if addr.Is4() {
		n.notation = openflow.IPv4
	}
	return n, err == nil
}

// width is that of an address, and 0 for a plain integer.
func (n number) width() uint8 {
	switch n.notation {
	case openflow.IPv4:
		return 32
	case openflow.MAC:
		return 48
	case openflow.IPv6:
		return 128
	default:
		return 0
	}
}

// fits reports whether n can be compared with so many bits.
func (n number) fits(width uint8) bool {
	used := n.value
	if n.masked {
		used = n.mask
	}
	return n.width() <= width && used.AndNot(openflow.Ones(width)).IsZero()
}
