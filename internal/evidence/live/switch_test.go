package live

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func answerIn(reply string) (answer string, err error) {
	err = readAnswer(bufio.NewReader(strings.NewReader(reply)), func(r io.Reader) error {
		text, err := io.ReadAll(r)
		answer = string(text)
		return err
	})
	return answer, err
}

func TestAnAnswerIsStreamed(t *testing.T) {
	answer, err := answerIn(`{"error":null,"id":0,"result":"a\n\"b\"\u0009}"}`)
	require.NoError(t, err)
	assert.Equal(t, "a\n\"b\"\t}", answer)

	_, err = answerIn(`{"result":null,"error":"no such\ndatapath\n","id":0}`)
	require.EqualError(t, err, "no such datapath")
	_, err = answerIn(`{"id":0,"result":"udp,`)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "a dump that is cut is not a whole one")
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"id":0,"result":"a\n\u0001"}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = answerIn(text)
		ascii := strings.Map(func(c rune) rune { return c & 0x7f }, text)
		quoted, err := json.Marshal(ascii)
		require.NoError(t, err)
		answer, err := answerIn(`{"result":` + string(quoted) + "}")
		require.NoError(t, err)
		assert.Equal(t, ascii, answer)
	})
}
