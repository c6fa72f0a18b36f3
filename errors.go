package ovnverify

import "github.com/ovnverify/ovnverify/internal/errs"

// The reasons why a check cannot run. An error also wraps its cause, such as
// fs.ErrPermission or context.DeadlineExceeded.
var (
	// ErrUnavailable is for a source that is absent, forbidden, silent or cut off.
	ErrUnavailable = errs.ErrUnavailable
	// ErrWrongSource is for one that answers, but is not what was asked for:
	// another database, an unknown bridge, a file without evidence.
	ErrWrongSource = errs.ErrWrongSource
	// ErrMalformed is for data that cannot be read.
	ErrMalformed = errs.ErrMalformed
	// ErrLimit is for data beyond one of the limits in docs/limits.md.
	ErrLimit = errs.ErrLimit
	// ErrAmbiguous is for evidence that holds several nodes or moments.
	ErrAmbiguous = errs.ErrAmbiguous
	// ErrNoMatch is for a Service, VIP or chassis that does not exist.
	ErrNoMatch = errs.ErrNoMatch
)
