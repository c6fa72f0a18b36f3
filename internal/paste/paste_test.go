package paste

import (
	"bufio"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

const (
	someFlows = `OFPST_FLOW reply (OF1.5) (xid=0x2):
 cookie=0x1, duration=1.5s, table=0, n_packets=4, n_bytes=216, priority=100,in_port=1 actions=set_field:0x3->metadata,resubmit(,8)
 cookie=0x2, duration=1.5s, table=8, n_packets=0, n_bytes=0, priority=0,metadata=0x3 actions=push:NXM_NX_REG0[],pop:NXM_OF_IN_PORT[]
 cookie=0x3, duration=1.5s, table=9, n_packets=0, n_bytes=0, priority=120,ct_state=+new+trk,ip,metadata=0x3,nw_dst=10.0.0.1 actions=group:12
 cookie=0x4, duration=1.5s, table=10, n_packets=0, n_bytes=0, priority=0,metadata=0x3 actions=drop
`
	oneBucket  = ",bucket=bucket_id:0,weight:100,actions=ct(commit,table=10,zone=NXM_NX_REG13[0..15],nat(dst=[fd00::1]:80),exec(set_field:0x2/0x2->ct_mark))"
	groupsHead = "OFPST_GROUP_DESC reply (OF1.5) (xid=0x2):\n"
	someGroups = groupsHead +
		" group_id=11,type=select,selection_method=dp_hash" + oneBucket + "\n" +
		" group_id=12,type=select,selection_method=hash,fields(ip_src,ip_dst)" + oneBucket + "\n" +
		" group_id=13,type=select,selection_method=dp_hash" + oneBucket + "\n"
)

func eachLine(format string) func(string) string {
	return func(dump string) string {
		var out strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(dump, "\n"), "\n") {
			out.WriteString(strings.NewReplacer("N#", fmt.Sprint(i+1), "LINE", line).Replace(format) + "\n")
		}
		return out.String()
	}
}

func around(before, after string) func(string) string {
	return func(dump string) string { return before + strings.TrimSpace(dump) + after }
}

func asJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func printed(t *testing.T, b *openflow.Bridge) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, b.WriteFlows(&out))
	require.NoError(t, b.WriteGroups(&out))
	return out.String()
}

func doubted(b *openflow.Bridge) (ids []uint32) {
	for id, g := range b.Groups {
		if g.MaybeCut {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func TestFormsThatLoseNothing(t *testing.T) {
	for name, form := range map[string]func(string) string{
		"Jira":              around("{code:java}", "{code}"),
		"Jira, unformatted": around("{noformat}\n", "\n{noformat}\n"),
		"fence":             around("```text\n", "```\n"),
		"forum":             around("[code]", "[/code]\n"),
		"page":              func(d string) string { return around(`<pre class="x"><code>`, "</code></pre>")(html.EscapeString(d)) },
		"escaped twice":     func(d string) string { return html.EscapeString(html.EscapeString(d)) },
		"line breaks":       strings.NewReplacer("\n", "<br/>", " ", "&nbsp;").Replace,
		"Markdown escapes":  strings.NewReplacer("_", `\_`, "[", `\[`, ">", `\>`).Replace,
		"JSON string":       func(d string) string { return `{"stdout": ` + asJSON(d) + "}\n" },
		"one line":          func(d string) string { return strings.Join(strings.Fields(d), " ") + "\n" },
		"quoted":            eachLine(`  "LINE",`),
		"mail":              eachLine("> > LINE"),
		"table":             eachLine("| N# | `LINE` |"),
		"comment":           eachLine("# LINE"),
		"added lines":       eachLine("+ LINE"),
		"kubectl logs":      eachLine("[pod/ovnkube-node-x7k2p/ovn-controller] LINE"),
		"journal":           eachLine("Jan 05 16:20:0N# node1 sh[4242]: LINE\nJan 05 16:20:0N# node1 sh[4242]:"),
		"container log":     eachLine(`{"log":"LINE\n","stream":"stdout","time":"2026-01-05T16:20:0N#Z"}`),
		"grep -Hn":          eachLine("dump.txt:N#:LINE"),
		"cat -A":            eachLine("LINE^M$"),
		"pointed at":        strings.NewReplacer("group:12\n", "group:12   <--- this one\n").Replace,
		"prose":             around("Here is what ovs-ofctl dump-flows shows, with actions=drop at the end:\n", "\nThanks for looking\n"),
		"command in prose":  around("Output of `ovs-ofctl dump-flows br-int`:\n", "\n"),
		"continued command": around("$ ovs-ofctl dump-flows \\\n> -O OpenFlow15 \\\n> br-int\n", "\n$ "),
		"earlier commands":  around("$ ovs-ofctl add-flow br-int 'table=9,priority=9 actions=drop'\n", "\n"),
	} {
		for _, dump := range []string{someFlows, someGroups} {
			got := parse(t, form(dump))
			assert.Equal(t, printed(t, parse(t, dump)), printed(t, got), name)
			assert.Empty(t, got.Damage, name)
			assert.Empty(t, doubted(got), name)
			assert.True(t, StartsDump([]byte(form(dump))), name)
		}
	}
}

var gapMarks = []string{
	"...", "…", "# ... snip ...", "[400 lines omitted]", "<a few more>", "--", "$ and so on", "# cut 400 lines", "+ 400 more", "% gekürzt",
	"(I did not grep these)", "@@ -3,4 +3,4 @@", "--More--", "# the tail follows",
}

func TestAGapInTheFlowsIsAGapWhateverMarksIt(t *testing.T) {
	flows := strings.SplitAfter(someFlows, "\n")
	before, after := strings.Join(flows[:3], ""), flows[4]
	for _, mark := range gapMarks {
		for _, text := range []string{before + mark + "\n" + after, eachLine("12:00:0N# LINE")(before + mark + "\n" + after)} {
			bridge := parse(t, text)
			assert.True(t, bridge.Garbled, text)
			assert.Contains(t, strings.Join(bridge.Damage, ""), "left out", text)
		}
	}
	for _, text := range []string{
		strings.TrimSpace(before) + " [snip]\n" + after,
		strings.TrimSpace(before) + ",...\n" + after,
		before + "[...] " + after,
		before + strings.Replace(after, "n_packets=0", "...", 1) + flows[3],
		"2:" + flows[1] + "3:" + flows[2] + "9:" + after,
		after + flows[2] + flows[1] + "[truncated]\n",
		"...\n" + after + flows[2] + flows[1],
	} {
		assert.True(t, parse(t, text).Garbled, text)
	}
}

func TestAGapInTheGroupsCastsDoubtOnTheOneBefore(t *testing.T) {
	groups := strings.SplitAfter(someGroups, "\n")
	for _, mark := range []string{"...", "# ... snip ...", "[7 groups omitted]", "and so on"} {
		bridge := parse(t, groups[0]+groups[1]+mark+"\n"+groups[3])
		assert.Equal(t, []uint32{11}, doubted(bridge), mark)
		assert.Contains(t, strings.Join(bridge.Damage, ""), "left out", mark)
	}
	for _, end := range []string{"", ",...\n", " [truncated]\n", "\n(9 more)\n", "\n" + oneBucket + "\n", ",\n"} {
		assert.Equal(t, []uint32{13}, doubted(parse(t, strings.TrimSpace(someGroups)+end)), end)
	}
}

func TestAGroupThatWasNotReadIsLeftOut(t *testing.T) {
	const start = "group_id=1,type=select,selection_method=dp_hash"
	for _, text := range []string{
		start + oneBucket + ",..." + oneBucket,
		start + oneBucket + " <snip> " + oneBucket,
		start + strings.Replace(oneBucket, "->", "→", 1),
		start + strings.Replace(oneBucket, "weight", "wei ght", 1),
		strings.Replace(start, "dp_hash", "dphash", 1) + oneBucket,
	} {
		bridge := parse(t, groupsHead+text+"\n")
		assert.Empty(t, bridge.Groups, text)
		assert.Len(t, bridge.Damage, 1, text)
	}
	g := parse(t, start+strings.Replace(oneBucket, "->", "-", 1)+"\n").Groups[1]
	assert.IsType(t, openflow.Opaque(""), g.Buckets[0].Actions[0], "a mark that was not read is not an absent one")
}

func TestADecodeErrorInAHeaderIsNamed(t *testing.T) {
	text := eachLine("N#:LINE")(strings.TrimSpace(groupsHead) + " ***decode error: OFPGMFC_BAD_BUCKET***\n" + strings.Repeat("00000000  06 13 ca f8\n", 9))
	assert.True(t, StartsDump([]byte(text)))
	assert.Contains(t, strings.Join(parse(t, text).Damage, ""), "64 KiB")
}

func TestWhatIsPassedOverIsNoted(t *testing.T) {
	var notes []string
	text := "# ovs-ofctl dump-flows br-ex\n priority=0 actions=NORMAL\n# ovs-ofctl dump-flows br-int \\\n | grep table=8\n table=8, priority=1 actions=drop\n" +
		"# ovs-ofctl dump-flows br-int\n" + someFlows
	bridge := openflow.NewBridge()
	require.NoError(t, Parse(strings.NewReader(text), bridge, Options{Bridge: "br-int", LinesBefore: 100, Note: func(note string) { notes = append(notes, note) }}))
	assert.Equal(t, printed(t, parse(t, someFlows)), printed(t, bridge))
	assert.Equal(t, []string{
		"what the command on line 103 printed was passed over, since it is only a part of a dump",
		"the dump after line 101 was passed over, since that line names another bridge than br-int",
	}, notes)
}

func TestALogThatQuotesAFlowIsNoDump(t *testing.T) {
	var s Survey
	for range 10 {
		s.Add("I0105 16:20:01 ovs.go:159] Exec(1): done")
	}
	s.Add(`I0105 16:20:01 ovs.go:162] Exec(2): stdout: " cookie=0x3, duration=1s, table=65, priority=100,reg15=0x2,metadata=0x3 actions=output:4\n"`)
	assert.Equal(t, Contents{Excerpt: true}, s.Contents())
}

func TestSkipToDump(t *testing.T) {
	other := strings.Repeat("Some other line.\n", 1000)
	r := bufio.NewReaderSize(strings.NewReader(other+someFlows), 4096)
	skipped, err := SkipToDump(r)
	require.NoError(t, err)
	rest, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "line.\n"+someFlows)
	assert.Equal(t, 1005, skipped+strings.Count(string(rest), "\n"))

	_, err = SkipToDump(bufio.NewReaderSize(strings.NewReader(other), 4096))
	assert.ErrorIs(t, err, io.EOF)
}
