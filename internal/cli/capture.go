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
		Use:   "capture FILE.tar.gz",
		Short: "Save a node's evidence, to check it later or attach it to a bug",
		Long: `Capture saves all that a check needs in one archive, or writes it to standard
output if the file is "-". It exits 0 once that is done, whatever the verdict.`,
		Args: arguments("a file to write"),
	}
	f := a.nodeFlags(cmd)
	force := cmd.Flags().BoolP("force", "f", false, "overwrite the file")
	f.addConntrack(cmd)
	f.addLog(cmd)
	f.addFrom(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			if isTerminal(a.stdout) {
				return errors.New("a capture is binary; redirect the output, or name a file")
			}
			r, err := ovnverify.Capture(cmd.Context(), f.Config, a.stdout)
			if r == nil {
				return err
			}
			return a.warnIfCutShort(err)
		}
		r, err := ovnverify.CaptureFile(cmd.Context(), f.Config, args[0], *force)
		if r == nil && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; choose another name, or pass --force", err)
		} else if r == nil {
			return err
		}
		a.progress.clear()
		saved := "Saved"
		if hook.Convert[*report.Report](r).Hints.WithoutFlows {
			saved = "Saved, but without flows"
		}
		replay := shellquote.Join(slices.Concat(a.program, []string{"check", "--from", args[0]})...)
		fmt.Fprintln(a.stderr, plaintext.Line(fmt.Sprintf("%s; the verdict is %s. To see it: %s", saved, r.Verdict, replay)))
		return a.warnIfCutShort(err)
	}
	return cmd
}
