package kube

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
)

func TestAYAMLObjectIsBoundedAndItsListIsNot(t *testing.T) {
	read := func(items string) error {
		_, err := io.Copy(io.Discard, newItemSplitter(strings.NewReader("items:\n"+items)))
		return err
	}
	half := "  a: " + strings.Repeat("x", maxYAML/2) + "\n"
	require.NoError(t, read("-\n"+half+"-\n"+half+"---\n"+half))
	require.ErrorIs(t, read("-\n"+half+half), errs.ErrLimit)
	require.ErrorIs(t, read(strings.Repeat("x", maxYAML+1)), errs.ErrLimit)
}
