package apiserver

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/internal/test/kubetest"
)

func TestManifestsAreAccepted(t *testing.T) {
	c := kubetest.Start(t)
	for _, platform := range []string{"ovn-kubernetes", "openshift"} {
		assert.Contains(t, c.Run("apply", "--validate=strict", "-k", filepath.Join(fixture.Root(), "deploy", platform)), "daemonset.apps/ovnverify")
	}
}
