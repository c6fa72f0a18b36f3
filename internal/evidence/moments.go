package evidence

import "time"

// Moments is what saved files show of having been taken at different times. It is zero for
// a live node, which is read again instead. Captures keep its keys.
type Moments struct {
	// Behind, if set, says what shows that the bridge has had changes which a database's file lacks.
	Behind string `json:"behind,omitempty"`
	// Outlived then has the cookies on the bridge whose rows were deleted before that file ends.
	Outlived []uint32 `json:"outlived,omitempty"`

	// ObjectsSaved is the latest that Kubernetes' objects can have been listed, or zero.
	ObjectsSaved time.Time `json:"objects_saved,omitzero"`
	Balancers    Changes   `json:"balancers,omitzero"`
}

// Changes says when the rows of a table changed, and until when its file would show that.
type Changes struct {
	// Saved is the latest that the file can have been copied. It is zero if nothing says.
	Saved time.Time `json:"saved,omitzero"`
	// Compacted, if not zero, is the time before which the file shows no change.
	Compacted time.Time `json:"compacted,omitzero"`
	// Rows has the last change of each row that has changed since, and Deleted is that of the latest to go.
	Rows    map[string]time.Time `json:"rows,omitempty"`
	Deleted time.Time            `json:"deleted,omitzero"`
}

// Together is how far apart files may be saved and still count as of one moment, where nothing shows a change.
const Together = time.Minute

// Since reports whether a row changed after a moment, or may have unseen. The row "" is any that is gone.
// It is false for the zero moment.
func (c Changes) Since(row string, moment time.Time) bool {
	changed := c.Rows[row]
	if row == "" {
		changed = c.Deleted
	}
	if moment.IsZero() {
		return false
	}
	return changed.After(moment) || c.Compacted.After(moment.Add(Together))
}

// Misses reports whether the file was saved before a moment.
func (c Changes) Misses(moment time.Time) bool { return !c.Saved.IsZero() && moment.After(c.Saved) }

// OfTwoMoments says why the bridge may differ from the databases though both were right, or returns "".
func (e *Evidence) OfTwoMoments() string {
	if e.EarlyDump != nil {
		return e.EarlyDump.Cause()
	}
	return e.Moments.Behind
}
