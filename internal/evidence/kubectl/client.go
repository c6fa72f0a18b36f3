// Package kubectl reads a cluster with the user's own kubectl or oc, and thus
// the user's own credentials: its objects, and the pods that can read each
// node's OVN.
package kubectl

import (
	"cmp"
	"context"
	"errors"
	"io"
	osexec "os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
)

// A Client runs kubectl, each time within Timeout.
type Client struct {
	Kubectl, Kubeconfig, Context string
	// Exec, if set, runs it in place of this process.
	Exec    exec.Func
	Timeout time.Duration
}

// Program returns the one that is run.
func (c Client) Program() (string, error) {
	if c.Kubectl != "" || c.Exec != nil {
		return cmp.Or(c.Kubectl, "kubectl"), nil
	}
	for _, name := range []string{"kubectl", "oc"} {
		if _, err := osexec.LookPath(name); err == nil {
			return name, nil
		}
	}
	return "", errs.Newf(errs.ErrUnavailable, "neither kubectl nor oc is on the PATH; name one with --kubectl")
}

func (c Client) run(ctx context.Context, args []string, stdout io.Writer) error {
	program, err := c.Program()
	if err != nil {
		return err
	}
	argv := []string{program}
	if c.Kubeconfig != "" {
		argv = append(argv, "--kubeconfig", c.Kubeconfig)
	}
	if c.Context != "" {
		argv = append(argv, "--context", c.Context)
	}
	run := c.Exec
	if run == nil {
		run = exec.Command(nil)
	}
	return run(ctx, slices.Concat(argv, args), stdout)
}

// stream hands kubectl's output to consume as it arrives. consume must read to the end.
func (c Client) stream(ctx context.Context, consume func(io.Reader) error, args ...string) error {
	return exec.Func(c.run).Stream(ctx, c.Timeout, "the API server", consume, args)
}

// explain words the failure of a request, such as "list services in all
// namespaces", which is also the permission that it needs.
func explain(request string, err error) error {
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case strings.Contains(strings.ToLower(err.Error()), "forbidden"):
		return errs.Newf(errs.ErrUnavailable, "it is forbidden to %s; ask for that permission", request)
	}
	return errs.Newf(errs.ErrUnavailable, "could not %s: %w", request, err)
}
