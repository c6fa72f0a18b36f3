package ctllog

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// refusal matches the errors with which Open vSwitch turns down a flow or a
	// group for what it is, or for lack of room. The others, such as GROUP_EXISTS
	// and BAD_OUT_GROUP, say that ovn-controller has lost track, which a restart heals.
	refusal   = regexp.MustCompile(`^(NX|OFP)B[AIM]C_|_TABLE_FULL$|_OUT_OF_|UNSUP`)
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
)

// sinceStart yields the picked lines of ovn-controller's last run, the latest first.
func sinceStart(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range slices.Backward(lines) {
			if strings.Contains(line, "OVN internal version is") || !yield(line) {
				return
			}
		}
	}
}

// Refusal returns the line and the code of the latest OpenFlow error, if that
// is a refusal and is not older than the given time.
func Refusal(lines []string, notBefore time.Time) (line, code string) {
	for line := range sinceStart(lines) {
		code := errorCode.FindString(line)
		if code == "" || code == "OFPBFC_MSG_FAILED" { // that only follows the error in a bundle
			continue
		}
		at, err := time.Parse("2006-01-02T15:04:05", timestamp.FindString(line))
		recent := err != nil || !at.Before(notBefore)
		if recent && refusal.MatchString(code) && code != "OFPBAC_BAD_OUT_GROUP" {
			return line, code
		}
		break
	}
	return "", ""
}

// ParseError returns the latest line on a logical flow that could not be parsed, or "".
func ParseError(lines []string) string {
	for line := range sinceStart(lines) {
		if strings.Contains(line, "error parsing ") {
			return line
		}
	}
	return ""
}
