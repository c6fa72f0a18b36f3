// Package ctllog picks the lines of ovn-controller's log that tell of flows it
// failed to install.
package ctllog

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// kept bounds the lines returned; the latest matter.
const kept = 200

var (
	anyLog        = regexp.MustCompile(`\|\d{5,}\|[\w()]+\|(INFO|WARN|ERR|DBG|EMER)\|`)
	controllerLog = regexp.MustCompile(`\|(ofctrl|lflow|binding|pinctrl[\w()]*|features|if_status|acl_log[\w()]*)\||ovn-controller\.log`)
)

// Sniff reports whether head starts an Open vSwitch log, and ovn-controller's.
func Sniff(head []byte) (isLog, isController bool) {
	isLog = bytes.IndexByte(head, '|') >= 0 && anyLog.Match(head[:min(len(head), 4096)])
	return isLog, isLog && controllerLog.Match(head)
}

// Read returns OpenFlow errors, each with the start of the request that the
// following lines quote, and the logical flows that could not be parsed.
func Read(r io.Reader) ([]string, error) {
	var lines []string
	inError := false
	err := savedtext.EachText(r, func(line string) {
		switch {
		case strings.Contains(line, "OpenFlow error"):
			inError = true
			lines = append(lines, shorten(line))
		case strings.Contains(line, "error parsing actions"), strings.Contains(line, "error parsing match"):
			inError = false
			lines = append(lines, shorten(line))
		case inError && strings.Contains(line, "|"):
			inError = false
		case inError && (strings.Contains(line, "ADD ") || strings.Contains(line, "MOD") && strings.Contains(line, "actions=")):
			inError = false
			lines = append(lines, "  "+shorten(line))
		}
		if len(lines) >= 2*kept {
			lines = append(lines[:0], lines[len(lines)-kept:]...)
		}
	})
	return lines[max(0, len(lines)-kept):], err
}

func shorten(line string) string { return strings.Clone(line[:min(len(line), 2000)]) }
