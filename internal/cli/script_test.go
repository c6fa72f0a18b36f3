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
	path := os.Args[0] // of which testscript leaves only the name
	main := func() {
		os.Args[0] = path
		os.Exit(Main())
	}
	testscript.Main(m, map[string]func(){"ovnverify": main, "kubectl-ovnverify": main})
}

// TestTranscripts runs testdata/*.txtar, each in a folder with the captures.
func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "extract": extract, "replace": replace, "append": appendRecord,
		},
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = t
			// Discovery must never wander off to a real node's sockets.
			env.Setenv("OVS_RUNDIR", "absent")
			env.Setenv("OVN_RUNDIR", "absent")
			for _, path := range []string{fixture.Capture(), fixture.CaptureV2(), "testdata/demo-objects.json"} {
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

// extract copies a member of a capture, to a path that may need folders.
func extract(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: extract CAPTURE MEMBER FILE")
	}
	content := fixture.Members(ts.Value(testKey{}).(*testing.T), ts.MkAbs(args[0]))[args[1]]
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[2])), 0o700))
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), content, 0o600))
}

type testKey struct{}

// replace changes text in files, which may be databases.
func replace(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 3 {
		ts.Fatalf("usage: replace OLD NEW FILE...")
	}
	for _, file := range args[2:] {
		ts.Check(os.WriteFile(ts.MkAbs(file), fixture.Renamed([]byte(ts.ReadFile(file)), args[0], args[1]), 0o600))
	}
}

// appendRecord adds a transaction to a database.
func appendRecord(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: append DATABASE JSON")
	}
	withHeaders := fixture.Renamed([]byte(ts.ReadFile(args[0])+args[1]+"\n"), "", "")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), withHeaders, 0o600))
}
