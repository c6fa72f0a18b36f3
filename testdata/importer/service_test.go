// This is a module of its own when it runs, so that Ginkgo stays out of ovnverify's go.mod.
package importer

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestServices(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Services")
}

var _ = It("balances a Service once ovn-controller catches up", func(ctx context.Context) {
	node := ovntest.Start(GinkgoT(), ovntest.Config{})
	config := ovnverify.Config{NB: node.NB, SB: node.SB, OVS: node.OVS}
	ovnverify.CaptureOnFailure(GinkgoT(), config, "artifacts")
	balanced := func(ctx context.Context) error {
		return ovnverify.ExpectBackends(ctx, config, "demo/postgres", "10.244.1.4:5432")
	}

	postgres := ovntest.Service{Name: "demo/postgres", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}}
	node.AddServices(postgres)
	Eventually(ctx, balanced).WithTimeout(time.Minute).Should(Succeed())

	node.StageStaleReject(postgres)
	Expect(balanced(ctx)).To(MatchError(ContainSubstring("sent to the controller")))

	node.Resume(ovntest.Controller)
	Eventually(ctx, balanced).WithTimeout(time.Minute).Should(Succeed())
})
