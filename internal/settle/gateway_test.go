package settle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/report"
)

const gatewaySettle = 35 * time.Second

func gatewayFault() []report.Finding {
	found := findings("vip-unreachable a parts=p")
	found[0].Layer = report.Gateway
	return found
}

// ovnkube-node puts lost flows back within 15 seconds, or 30 if it misses a turn.
func TestAGatewayFaultMustOutlastTwoRewrites(t *testing.T) {
	tracker := Tracker{Settle: settle, GatewaySettle: gatewaySettle}
	for at := range 35 {
		tracker.Add(Sample{At: second(at), Findings: append(gatewayFault(), findings("dropped b")...)})
		assert.NotContains(t, told(tracker.Shown()), "vip-unreachable", "at %d s", at)
		assert.True(t, tracker.WaitsForGateway())
	}
	assert.Equal(t, "dropped b", told(tracker.Shown()), "no other finding waits for it")
	state, _ := tracker.StateOf(&gatewayFault()[0])
	assert.Equal(t, second(35), state.Due)

	tracker.Add(Sample{At: second(35), Findings: gatewayFault()})
	assert.Equal(t, "vip-unreachable a gateway", told(tracker.Shown()))
	assert.False(t, tracker.WaitsForGateway())
}

func TestACheckWaitsForTheGatewayWithFewSamples(t *testing.T) {
	for healsAt, want := range map[time.Duration]string{30 * time.Second: "", time.Hour: "vip-unreachable a gateway"} {
		clock := Once{Settle: settle, GatewaySettle: gatewaySettle}
		var waited time.Duration
		for samples := 1; ; samples++ {
			found := gatewayFault()
			if waited >= healsAt {
				found = nil
			}
			settling := clock.Add(second(0).Add(waited), found)
			if len(settling.Unsettled) == 0 {
				assert.Equal(t, want, told(Apply(found, settling)))
				assert.LessOrEqual(t, waited, gatewaySettle)
				assert.LessOrEqual(t, samples, 11)
				break
			}
			waited += clock.Pause(0)
		}
	}
}
