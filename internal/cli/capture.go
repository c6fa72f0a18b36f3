package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func (a *app) captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture FILE.tar.gz [CLIENT TARGET]",
		Short: "Save a node's evidence, to check it later or attach it to a bug",
		Long: `Capture saves all that a check needs in one archive, or writes it to standard
output if the file is "-". It exits 0 once that is done, whatever the verdict.

With a client and a target, as trace takes them, it saves every node on their way.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) <= 1 {
				return arguments("a file to write")(cmd, args)
			}
			return arguments("a file to write", clientArgument, targetArgument)(cmd, args)
		},
	}
	f := a.nodeFlags(cmd)
	force := cmd.Flags().BoolP("force", "f", false, "overwrite the file")
	f.addConntrack(cmd)
	f.addProtocol(cmd)
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case args[0] == "-" && isTerminal(a.stdout):
			return errors.New("a capture is binary; redirect the output, or name a file")
		case len(args) > 1:
			return a.captureTrace(cmd, f.Config, args, *force)
		case f.Protocol != "":
			return errors.New("--protocol needs a client and a target")
		case args[0] == "-":
			r, err := ovnverify.Capture(cmd.Context(), f.Config, a.stdout)
			if r == nil {
				return err
			}
			return a.warnIfCutShort(err)
		}
		r, err := ovnverify.CaptureFile(cmd.Context(), f.Config, args[0], *force)
		if r == nil {
			return hintAtForce(err)
		}
		a.progress.clear()
		saved := "Saved"
		if hook.Convert[*report.Report](r).Hints.WithoutFlows {
			saved = "Saved, but without flows"
		}
		replay := shellquote.Join(slices.Concat(a.program, []string{"check", "--from", args[0]})...)
		message := fmt.Sprintf("%s; the verdict is %s. To see it: %s", saved, r.Verdict, replay)
		fmt.Fprintln(a.stderr, plaintext.Line(message))
		return a.warnIfCutShort(err)
	}
	return cmd
}

func hintAtForce(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; choose another name, or pass --force", err)
	}
	return err
}

// captureTrace takes the file, the client and the target.
func (a *app) captureTrace(cmd *cobra.Command, config ovnverify.Config, args []string, force bool) error {
	path, ends := args[0], args[1:]
	if path == "-" {
		t, err := ovnverify.CaptureTrace(cmd.Context(), config, ends[0], ends[1], a.stdout)
		if t == nil {
			return err
		}
		return a.warnIfCutShort(err)
	}
	t, err := ovnverify.CaptureTraceFile(cmd.Context(), config, ends[0], ends[1], path, force)
	if t == nil {
		return hintAtForce(err)
	}
	replay := slices.Concat(a.program, []string{"trace"}, ends, []string{"--from", path})
	if config.Protocol != "" {
		replay = append(replay, "--protocol", config.Protocol)
	}
	if config.Node != "" {
		replay = append(replay, "--node", config.Node)
	}
	a.progress.clear()
	fmt.Fprintln(a.stderr, plaintext.Line(fmt.Sprintf("Saved %s; the outcome is %s. To see it: %s",
		plaintext.Count(len(t.Nodes), "node"), t.Outcome, shellquote.Join(replay...))))
	return a.warnIfCutShort(err)
}
