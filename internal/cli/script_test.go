package cli

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) {
	main := func() { os.Exit(Main()) }
	testscript.Main(m, map[string]func(){"ovnverify": main, "kubectl-ovnverify": main})
}

// TestTranscripts runs testdata/*.txtar, each in a folder with the captures.
func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			// Discovery must never wander off to a real node's sockets.
			env.Setenv("OVS_RUNDIR", "absent")
			env.Setenv("OVN_RUNDIR", "absent")
			for _, path := range []string{fixture.Capture(), fixture.CaptureV2()} {
				capture, err := os.ReadFile(path)
				if err == nil {
					err = os.WriteFile(filepath.Join(env.WorkDir, filepath.Base(path)), capture, 0o600)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// exits is exec for a program with more than one way to fail.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARGUMENT...]")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, not %s", status, args[0])
	}
}
