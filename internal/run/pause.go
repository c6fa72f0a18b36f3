package run

import (
	"context"
	"net/netip"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// glanceAt returns nil unless each mismatch is one of a VIP, and in a layer where a glance sees it heal.
func (n *Node) glanceAt(s *Sample) *live.Glance {
	vips := map[netip.Addr]bool{}
	for _, f := range s.Findings {
		if !f.IsMismatch() {
			continue
		}
		vip := ovnnb.ParseVIP(f.VIP, "").Addr.Addr()
		inOVN := f.Layer == report.Northbound || f.Layer == report.Southbound || f.Layer == report.OpenFlow
		if !vip.IsValid() || !inOVN {
			return nil
		}
		vips[vip] = true
	}
	return n.Live.NewGlance(s.Evidence, vips)
}

// awaitSample waits for the next sample to be worth taking. That is after the pause or, with a glance,
// once that shows a change or the mismatches are due. Each pause is twice the last, and follows a call of progress.
func awaitSample(ctx context.Context, pause time.Duration, glance *live.Glance, due time.Time, progress func()) error {
	for wait := pause; ; wait = min(pause, time.Until(due)) {
		progress()
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
		if glance == nil || !time.Now().Before(due) || !glance.Unchanged(ctx) {
			return ctx.Err()
		}
		pause *= 2
	}
}
