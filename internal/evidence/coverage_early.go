package evidence

import (
	"fmt"
	"time"
)

// An EarlyDump says that the bridge was saved before the databases' last change.
// What differs may then have been right when it was saved. Captures keep its keys.
type EarlyDump struct {
	// Saved is the latest that the dump can have been made.
	Saved time.Time `json:"saved"`
	// NorthboundCompacted and SouthboundCompacted are set for a file that no longer says what changed since.
	NorthboundCompacted bool `json:"northbound_compacted,omitempty"`
	SouthboundCompacted bool `json:"southbound_compacted,omitempty"`

	// Then has the same bridge, and the databases as they were when it was saved, as far as their files go back.
	Then *Evidence `json:"-"`
}

// Cause says why a difference proves nothing.
func (d *EarlyDump) Cause() string {
	what := "the databases changed"
	if d.SouthboundCompacted {
		what = "the databases were compacted or backed up, which hides what changed meanwhile"
	}
	return fmt.Sprintf("the flows were saved at %s UTC, before %s", d.Saved.UTC().Format(time.DateTime), what)
}
