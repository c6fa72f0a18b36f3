package exec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counted returns a node on this machine, behind a prefix.
func counted(prefix ...string) (*Node, *atomic.Int32) {
	calls := &atomic.Int32{}
	return &Node{Timeout: time.Minute, Run: func(ctx context.Context, argv []string, stdout io.Writer) error {
		calls.Add(1)
		return Command(prefix)(ctx, argv, stdout)
	}}, calls
}

var asSSH = []string{"sh", "-c", `echo Welcome; eval "$*"`, "ssh"}

func TestWordsArriveAsTheyAre(t *testing.T) {
	words := []string{"", " ", "#", "#a b", "~", "*", "$HOME", "$(echo no)", "`echo no`", "'", `"`, `\`, "a;b", "!", "a=b", "{a,b}", "%s"}
	for prefix, want := range map[*[]string]int32{{}: 1, &asSSH: 2} {
		n, calls := counted(*prefix...)
		for _, words := range [][]string{words, {"two\nlines", "\n"}} {
			var commands [][]string
			for _, word := range words {
				commands = append(commands, []string{"printf", "(%s)", word})
			}
			for i, out := range n.Outputs(t.Context(), commands...) {
				require.NoError(t, out.Err)
				assert.Equal(t, "("+words[i]+")", out.Text)
			}
			assert.Equal(t, want, calls.Load())
			want++
		}
	}
}

func TestEachCommandHasItsOwnResult(t *testing.T) {
	n, calls := counted()
	out := n.Outputs(t.Context(),
		[]string{"sh", "-c", "echo half; echo why >&2; echo more >&2; exit 3"}, []string{"no-such-program"},
		[]string{"sh", "-c", "echo warning >&2; echo; echo whole"})
	require.EqualError(t, out[0].Err, "run sh on the node: exit status 3: why; more")
	require.ErrorContains(t, out[1].Err, "exit status 127")
	require.NoError(t, out[2].Err)
	assert.Equal(t, "\nwhole\n", out[2].Text)
	assert.False(t, out[0].Lost)
	assert.EqualValues(t, 1, calls.Load())
}

func TestTasksShareCallsWithoutKnowingOfEachOther(t *testing.T) {
	n, calls := counted()
	chain := func(length int) func(context.Context) {
		return func(ctx context.Context) {
			for i := range length {
				out, err := n.Output(ctx, "echo", fmt.Sprint(length, i))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprintln(length, i), out)
			}
		}
	}
	Together(t.Context(), chain(1), chain(3), func(ctx context.Context) { Together(ctx, chain(2), chain(3)) })
	assert.EqualValues(t, 3, calls.Load())
}

func TestOneCommandsTroubleIsNotAnothers(t *testing.T) {
	n, _ := counted()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	refused := errors.New("refused")
	giveUp := func(io.Reader) error {
		cancel()
		return context.Canceled
	}
	Together(t.Context(),
		func(inTeam context.Context) {
			mine := context.WithValue(ctx, taskKey{}, taskOf(inTeam))
			results := n.StreamAll(mine, Tool{Argv: []string{"yes"}, Consume: giveUp, urgent: true}, Tool{Argv: []string{"true"}})
			assert.ErrorIs(t, results[1], context.Canceled)
		},
		func(ctx context.Context) {
			assert.ErrorIs(t, n.Stream(ctx, func(io.Reader) error { return refused }, "yes"), refused)
		},
		func(ctx context.Context) {
			out, err := n.Output(ctx, "echo", "spared")
			assert.NoError(t, err)
			assert.Equal(t, "spared\n", out)
		})
}

func TestAStallEndsTheCommandsAfterIt(t *testing.T) {
	n, calls := counted()
	n.Timeout = 300 * time.Millisecond
	for _, out := range n.Outputs(t.Context(), []string{"sleep", "5"}, []string{"true"}) {
		require.ErrorIs(t, out.Err, context.DeadlineExceeded)
	}
	assert.EqualValues(t, 1, calls.Load())
}

const twoFrames = "banner <m\n<m>\none <<m>0 0 <m>\r\ntwo\n<m>1 0 <m>\n"

func readFrames(r io.Reader) (outputs []string) {
	f := newFrames(r, "<m>")
	for err := f.begin(); err == nil; {
		var out bytes.Buffer
		if _, err = f.next(len(outputs), &out); err == nil {
			outputs = append(outputs, out.String())
		}
	}
	return outputs
}

func TestLostOutputIsNeverTakenForWhole(t *testing.T) {
	whole := []string{"one <", "two\n"}
	assert.Equal(t, whole, readFrames(iotest.OneByteReader(strings.NewReader(twoFrames))))
	for cut := range len(twoFrames) - 1 {
		outputs := readFrames(strings.NewReader(twoFrames[:cut]))
		require.Less(t, len(outputs), 2)
		assert.Subset(t, whole, outputs)
	}
	assert.Empty(t, readFrames(strings.NewReader(strings.Replace(twoFrames, "<m>0 0 <m>", "", 1))))
}

func FuzzFrames(f *testing.F) {
	f.Add(twoFrames)
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, readFrames(strings.NewReader(text)), readFrames(iotest.OneByteReader(strings.NewReader(text))))
	})
}
