package ovsdb

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
)

const streamedReply = `{"id":1,"result":[{"rows":[{"_uuid":["uuid","b"],"match":"a == \"}]\\"},` +
	`{"match":"{1}","_uuid":["uuid","a"]}]},{"rows":[]},{"rows":[{"_uuid":["uuid","c"]}]}],"error":null}`

func readStreamed(from io.Reader, to io.Writer) (*Snapshot, error) {
	sch := schema{"Flow": {"match": {name: "match", key: "string"}}, "Empty": {}, "Other": {}}
	s, queries := sch.plan("db", []Query{{Table: "Flow", Columns: []string{"match"}}, {Table: "Empty"}, {Table: "Other"}})
	err := readReply(scanStream(from), to, receiver{result: func(in *scanner) error { return s.addResults(in, queries) }})
	return s.finish(), err
}

func TestStreamKeepsRowsHoweverTheyArrive(t *testing.T) {
	const probe = `{"id":"echo","method":"echo","params":[]}`
	for _, from := range []io.Reader{strings.NewReader(probe + streamedReply), iotest.OneByteReader(strings.NewReader(probe + streamedReply))} {
		var sent strings.Builder
		s, err := readStreamed(from, &sent)
		require.NoError(t, err)
		assert.JSONEq(t, `{"id":"echo","result":[],"error":null}`, sent.String())
		require.Len(t, s.Rows("Flow"), 2)
		assert.Equal(t, `{1}`, s.Rows("Flow")[0].String("match"))
		assert.Equal(t, `a == "}]\`, s.Rows("Flow")[1].String("match"))
		assert.Empty(t, s.Rows("Empty"))
		assert.Contains(t, s.ByUUID("Other"), "c")
	}
}

func TestStreamNeverTakesPartOfAReply(t *testing.T) {
	for cut := range len(streamedReply) {
		_, err := readStreamed(strings.NewReader(streamedReply[:cut]), io.Discard)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	_, err := readStreamed(strings.NewReader(`{"result":[{"rows":[]},{"error":"syntax error","details":"no column"},null]}`), io.Discard)
	require.ErrorContains(t, err, "no column")
	_, err = readStreamed(strings.NewReader(`HTTP/1.1 400 [Bad]`), io.Discard)
	require.ErrorIs(t, err, errs.ErrMalformed)
}

func FuzzStream(f *testing.F) {
	f.Add(streamedReply)
	f.Fuzz(func(t *testing.T, reply string) {
		whole, wholeErr := readStreamed(strings.NewReader(reply), io.Discard)
		pieces, piecesErr := readStreamed(iotest.OneByteReader(strings.NewReader(reply)), io.Discard)
		require.Equal(t, wholeErr, piecesErr)
		require.Len(t, pieces.Rows("Flow"), len(whole.Rows("Flow")))
	})
}

func TestASparseTableFollowsItsChangesUntilTheReply(t *testing.T) {
	sch := schema{"Port": {
		"name": {name: "name", key: "string"}, "up": {name: "up", key: "boolean", optional: true},
		"mac": {name: "mac", key: "string", optional: true, many: true},
	}}
	s, queries := sch.plan("db", []Query{{Table: "Port", Columns: []string{"name", "up", "mac"}, Sparse: true}})
	sparse, left := s.takeSparse(queries)
	require.Empty(t, left)
	sparse.apply(new(scanner).over([]byte(`{"Port":{"a":{"initial":{"name":"a","up":true,"mac":["set",["x","y"]]}},` +
		`"b":{"initial":{"mac":["set",["x","y"]]}},"c":{"initial":{}}}}`)))
	const rest = `{"id":null,"params":[0,{"Port":{"a":{"modify":{"up":["set",[]],"mac":["set",["x","z"]]}},` +
		`"c":{"delete":null},"d":{"insert":{"name":"d"}}}}],"method":"update2"}{"id":1,"result":[],"error":null}`
	result := func(in *scanner) error { return s.addResults(in, nil) }
	require.NoError(t, readReply(scanStream(strings.NewReader(rest)), io.Discard, receiver{result, sparse.apply}))
	sparse.finish()
	var got []string
	for _, row := range s.finish().Rows("Port") {
		got = append(got, fmt.Sprint(row.UUID, row.values))
	}
	assert.Equal(t, []string{"a[[a] [] [y z]]", "b[[] [] [x y]]", "d[[d] [] []]"}, got)
}

func TestAReplyThatIsCutShortKeepsTheConnectionsError(t *testing.T) {
	for cut := range len(streamedReply) {
		from := io.MultiReader(strings.NewReader(streamedReply[:cut]), iotest.ErrReader(net.ErrClosed))
		_, err := readStreamed(from, io.Discard)
		require.ErrorIs(t, err, net.ErrClosed, streamedReply[:cut])
	}
}
