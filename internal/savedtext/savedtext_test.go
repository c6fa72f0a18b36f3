package savedtext

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
)

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	for _, saved := range []string{"aé", "\ufeffaé", "\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		text, err := io.ReadAll(Decode(strings.NewReader(saved)))
		require.NoError(t, err)
		assert.Equal(t, "aé", string(text))
		assert.Equal(t, "aé", string(DecodeHead([]byte(saved))))
	}
	assert.Equal(t, "a", string(DecodeHead([]byte("\xff\xfea\x00b"))[:1]), "a head may end within a character")
}

func TestEachLine(t *testing.T) {
	var lines []Line
	require.NoError(t, EachLine(strings.NewReader("one\r\n\n> > two\u00a0words \rth\x1b[31mree\x1b[0m\n\tfour"), func(l Line) error {
		lines = append(lines, l)
		return nil
	}))
	assert.Equal(t, []Line{{"one", 1, true}, {"two words", 3, true}, {"three", 4, true}, {"four", 5, false}}, lines)
}

func TestEachLineFails(t *testing.T) {
	ignore := func(string) {}
	require.ErrorIs(t, EachText(strings.NewReader("a\n"+strings.Repeat("x", MaxLine+1)), ignore), errs.ErrLimit)
	require.ErrorIs(t, EachText(iotest.ErrReader(io.ErrClosedPipe), ignore), io.ErrClosedPipe)
	assert.ErrorIs(t, EachLine(strings.NewReader("a\n"), func(Line) error { return io.ErrShortWrite }), io.ErrShortWrite)
}
