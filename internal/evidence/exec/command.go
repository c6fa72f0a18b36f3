package exec

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Command returns a Func that runs prefix followed by the program, with no
// shell between. Extra variables, as "NAME=value", are added to its environment.
func Command(prefix []string, env ...string) Func {
	return func(ctx context.Context, argv []string, stdout io.Writer) error {
		all := slices.Concat(prefix, argv)
		cmd := exec.CommandContext(ctx, all[0], all[1:]...)
		stderr := &tail{}
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Environ(), env...), stdout, stderr
		cmd.WaitDelay = 200 * time.Millisecond // a grandchild may hold the pipes open
		err := cmd.Run()
		if said := strings.TrimSpace(string(stderr.kept)); err != nil && said != "" {
			return fmt.Errorf("%w: %s", err, strings.ReplaceAll(said, "\n", "; "))
		}
		return err
	}
}

// A tail keeps the end of what is written to it, where tools put their verdict.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const most = 400
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-most):]
	return len(p), nil
}
