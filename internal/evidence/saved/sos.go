package saved

import (
	"path"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// tailedDatabase matches the name under which sos keeps the end of a file that is over its limit.
var tailedDatabase = regexp.MustCompile(`(ovnnb(?:_db)?|ovnsb(?:_db)?|\.conf)\.db\.tailed$`)

// cutBySOS returns an error for a database without its beginning, which its content may not even show to be one.
func cutBySOS(name string) error {
	found := tailedDatabase.FindStringSubmatch(name)
	if found == nil {
		return nil
	}
	what := map[string]string{
		"ovnnb": "the northbound database", "ovnsb": "the southbound database", ".conf": "conf.db",
	}
	return errs.Newf(errs.ErrMalformed, "sos cut %s (%s) to its size limit; ask for a report made with --all-logs",
		what[found[1][:len("ovnnb")]], path.Base(name))
}
