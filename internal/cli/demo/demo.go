// Package demo holds a capture of a stale reject flow, made from real daemons.
// "make demo" makes it again.
package demo

import (
	"context"
	_ "embed"
	"io"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/hook"
)

//go:embed stale-reject.tar.gz
var capture []byte

// Write copies the capture.
func Write(w io.Writer) error {
	_, err := w.Write(capture)
	return err
}

// Check runs the real comparison on the capture.
func Check(ctx context.Context) (*diff.Report, error) {
	bundle, err := saved.OpenBytes("demo", capture)
	if err != nil {
		return nil, err
	}
	node, err := bundle.Choose(ctx, "")
	if err != nil {
		return nil, err
	}
	e, err := node.Load(ctx, "", evidence.Request{Needs: check.Needs(check.Default) &^ evidence.Kubernetes})
	if err != nil {
		return nil, err
	}
	return diff.Compare(hook.Convert[diff.Input](e))
}
