package exec

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
)

var shell = Command([]string{"sh", "-c"})

// A lateWriter takes its first write long after the program has exited.
type lateWriter struct{ written int }

func (w *lateWriter) Write(p []byte) (int, error) {
	if w.written == 0 {
		time.Sleep(2 * quietPolls * pollInterval)
	}
	w.written += len(p)
	return len(p), nil
}

func TestOutputWaitsForABusyReader(t *testing.T) {
	t.Parallel()
	var out lateWriter
	require.NoError(t, shell(t.Context(), []string{"head -c 60000 /dev/zero"}, &out))
	assert.Equal(t, 60000, out.written)
}

func TestProcessLeftBehindHoldsUpNothing(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	require.NoError(t, shell(t.Context(), []string{"sleep 600 & echo $!"}, &out))
	pid, err := strconv.Atoi(strings.TrimSpace(out.String()))
	require.NoError(t, err)
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	assert.NoError(t, process.Kill())
}

func TestFailureQuotesStandardError(t *testing.T) {
	require.EqualError(t, shell(t.Context(), []string{"echo no >&2; echo bridge >&2; exit 3"}, io.Discard), "exit status 3: no; bridge")
	assert.ErrorIs(t, Command(nil)(t.Context(), []string{t.TempDir() + "/absent"}, io.Discard), os.ErrNotExist)
}

func TestTimeoutSaysHowMuchCame(t *testing.T) {
	for says, script := range map[string]string{
		"no answer within 1s":                "exec sleep 600",
		"6 B came, and then nothing":         "echo hello; exec sleep 600",
		"in 1s, and the node was still send": "while echo more; do sleep 0.01; done",
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			err := (&Node{Here: true, Run: shell, Timeout: time.Second}).Stream(t.Context(), discard, script)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorIs(t, err, errs.ErrUnavailable)
			assert.ErrorContains(t, err, says)
		})
	}
}

func TestArgumentsArriveWholeWithOrWithoutAShell(t *testing.T) {
	// The probe only needs a program that takes --version and nothing else.
	direct := func(ctx context.Context, argv []string, stdout io.Writer) error {
		if argv[0] == "ovs-ofctl" {
			argv = []string{"test", argv[1], "=", "--version"}
		}
		return Command(nil)(ctx, argv, stdout)
	}
	likeSSH := func(ctx context.Context, argv []string, stdout io.Writer) error {
		if argv[0] == "ovs-ofctl" {
			argv = []string{"test", argv[1], "=", "--version"}
		}
		return shell(ctx, []string{strings.Join(argv, " ")}, stdout)
	}
	withoutSh := func(run Func) Func {
		return func(ctx context.Context, argv []string, stdout io.Writer) error {
			if argv[0] == "sh" {
				return errors.New("not permitted")
			}
			return run(ctx, argv, stdout)
		}
	}
	const word = `["a b", "$c"]`
	for _, run := range []Func{direct, likeSSH, withoutSh(direct), withoutSh(likeSSH)} {
		out, err := (&Node{Run: run, Timeout: time.Minute}).Output(t.Context(), "printf", "%s", word)
		require.NoError(t, err)
		assert.Equal(t, word, out)
	}
}

func TestPlain(t *testing.T) {
	for _, word := range []string{"br-int", "ssl:[fd00::1]:6642,ssl:10.0.0.1:6642", "/run/ovn/ovnsb_db.sock"} {
		assert.NoError(t, Plain("word", word))
	}
	for _, word := range []string{"", "--help", "a b", "a;b", "$a"} {
		assert.ErrorIs(t, Plain("word", word), errs.ErrMalformed, word)
	}
}
