package ctllog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const stamp = "2026-01-01T00:00:00.000Z|00012|"

func TestSniff(t *testing.T) {
	for _, c := range []struct {
		name, head          string
		isLog, isController bool
	}{
		{"current.log", stamp + "ofctrl|INFO|connected", true, true},
		{"ovn-controller.log", stamp + "vlog|INFO|opened", true, true},
		{"ovs-vswitchd.log", stamp + "bridge|INFO|added", true, false},
		{"ovn-controller.txt", "a|b|c", false, false},
	} {
		isLog, isController := Sniff(c.name, []byte(c.head))
		assert.Equal(t, [2]bool{c.isLog, c.isController}, [2]bool{isLog, isController}, c.name)
	}
}

func pick(lines ...string) []string {
	var p Picker
	for _, line := range lines {
		p.Add(line)
	}
	return p.Lines()
}

func TestErrorKeepsTheRequestThatItQuotes(t *testing.T) {
	const refused, request = stamp + "ofctrl|INFO|OpenFlow error: OFPGMFC_GROUP_EXISTS", " ADD group_id=7,type=select"
	const unparsed, other = stamp + `lflow|WARN|error parsing actions "x"`, stamp + "binding|INFO|claiming"
	assert.Equal(t, []string{refused, "  " + request, unparsed, refused},
		pick(other, refused, "OFPT_BUNDLE_ADD_MESSAGE", request, request, unparsed, request, refused, other, request))
}

func TestFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	lines := []string{"OpenFlow error: OFPGMFC_GROUP_EXISTS"}
	for i := range 1000 {
		lines = append(lines, fmt.Sprint("OpenFlow error: OFPBFC_MSG_FAILED ", i))
	}
	kept := pick(lines...)
	require.Len(t, kept, 1+keptOfEach)
	assert.Equal(t, []string{lines[0], lines[1000]}, []string{kept[0], kept[keptOfEach]})
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	var lines []string
	for i := range 500 {
		lines = append(lines, "OpenFlow error: OFPBFC_"+strings.Repeat("X", i+1)+strings.Repeat(".", 3000))
	}
	kept := pick(lines...)
	require.Len(t, kept, mostKinds+keptOfEach)
	assert.Len(t, kept[0], 2000)
}
