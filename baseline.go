package ovnverify

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A Baseline has the errors that nodes had earlier, for [Config.Baseline]. It
// never changes, so goroutines may share it.
type Baseline struct{ findings report.Baseline }

// NewBaseline takes earlier reports, one for each node.
func NewBaseline(reports ...*diff.Report) *Baseline {
	b := &Baseline{findings: report.Baseline{}}
	for _, r := range reports {
		b.findings.Add(hook.Each(slices.Concat(r.Findings, r.Known), hook.Convert[report.Finding]), r.Host, r.Chassis)
	}
	return b
}

const mostBaselineBytes = 512 << 20

// An earlierReport is a node's or a cluster's.
type earlierReport struct {
	ClusterReport
	Host, Chassis string
}

// ReadBaseline reads the JSON of a node's or a cluster's report, or of several in a row.
func ReadBaseline(r io.Reader) (*Baseline, error) {
	const advice = `; write it with "-o json"`
	b, limited := NewBaseline(), &io.LimitedReader{R: r, N: mostBaselineBytes}
	decoder := json.NewDecoder(savedtext.Decode(limited))
	for count := 0; ; count++ {
		var earlier earlierReport
		switch err := decoder.Decode(&earlier); {
		case limited.N == 0:
			return nil, errs.Newf(ErrLimit, "the baseline is larger than %d MiB", mostBaselineBytes>>20)
		case errors.Is(err, io.EOF) && count > 0:
			return b, nil
		case errors.Is(err, io.EOF):
			return nil, errs.Newf(ErrMalformed, "the baseline is empty"+advice)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errs.Newf(ErrMalformed, "the baseline is cut off")
		case err != nil:
			return nil, errs.Newf(ErrMalformed, "the baseline is not a report in JSON: %w"+advice, err)
		case earlier.Verdict == "" || earlier.Findings == nil:
			return nil, errs.Newf(ErrWrongSource, "the baseline is JSON, but not a report of ovnverify's"+advice)
		case earlier.Version != 1:
			return nil, errs.Newf(ErrWrongSource,
				"the baseline is a report of version %d, and this ovnverify reads version 1", earlier.Version)
		}
		if c := internalCluster(&earlier.ClusterReport); earlier.Nodes != nil {
			b.findings.AddCluster(c)
		} else {
			b.findings.Add(slices.Concat(c.Findings, c.Known), earlier.Host, earlier.Chassis)
		}
	}
}
