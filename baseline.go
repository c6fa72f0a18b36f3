package ovnverify

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// A Baseline has the errors that nodes had earlier, for [Config.Baseline]. It
// never changes, so goroutines may share it.
type Baseline struct {
	// findings has each node under every name that it was given.
	findings map[string][]diff.Finding
}

// NewBaseline takes earlier reports, one for each node.
func NewBaseline(reports ...*diff.Report) *Baseline {
	b := &Baseline{findings: map[string][]diff.Finding{}}
	for _, r := range reports {
		b.add(slices.Concat(r.Findings, r.Known), r.Host, r.Chassis)
	}
	return b
}

func (b *Baseline) add(findings []diff.Finding, name, alias string) {
	for _, key := range slices.Compact([]string{cmp.Or(name, alias), cmp.Or(alias, name)}) {
		b.findings[key] = append(b.findings[key], findings...)
	}
}

const mostBaselineBytes = 512 << 20

// An earlierReport is a node's or a cluster's.
type earlierReport struct {
	Version       int
	Verdict       diff.Verdict
	Host, Chassis string
	Nodes         []struct{ Name, Host string }

	Findings, Known []ClusterFinding
}

// ReadBaseline reads the JSON of a node's or a cluster's report, or of several in a row.
func ReadBaseline(r io.Reader) (*Baseline, error) {
	const advice = `; write it with "-o json"`
	b, limited := NewBaseline(), &io.LimitedReader{R: r, N: mostBaselineBytes}
	decoder := json.NewDecoder(savedtext.Decode(limited))
	for count := 0; ; count++ {
		var report earlierReport
		switch err := decoder.Decode(&report); {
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
		case report.Verdict == "" || report.Findings == nil:
			return nil, errs.Newf(ErrWrongSource, "the baseline is JSON, but not a report of ovnverify's"+advice)
		case report.Version != 1:
			return nil, errs.Newf(ErrWrongSource, "the baseline is a report of version %d, and this ovnverify reads version 1", report.Version)
		}
		b.addReport(report)
	}
}

func (b *Baseline) addReport(r earlierReport) {
	byNode := map[string][]diff.Finding{}
	for _, f := range slices.Concat(r.Findings, r.Known) {
		if r.Nodes == nil {
			byNode[""] = append(byNode[""], f.Finding)
		}
		// It speaks for several VIPs, and does not say on which datapaths.
		f.Protocol, f.Datapath, f.DatapathKey = "", "", 0
		if len(f.VIPs) == 0 {
			f.VIPs = []string{""}
		}
		for _, node := range f.Nodes {
			for _, vip := range f.VIPs {
				f.VIP = vip
				byNode[node] = append(byNode[node], f.Finding)
			}
		}
	}
	if r.Nodes == nil {
		b.add(byNode[""], r.Host, r.Chassis)
	}
	for _, n := range r.Nodes {
		b.add(byNode[n.Name], n.Name, n.Host)
	}
}

// apply leaves only the new errors of a node, which may have another name in its cluster.
func (b *Baseline) apply(r *diff.Report, name string) *diff.Report {
	if b == nil || r == nil {
		return r
	}
	for _, key := range []string{name, r.Host, r.Chassis} {
		if earlier, ok := b.findings[key]; ok && key != "" {
			return r.Since(earlier)
		}
	}
	if earlier, ok := b.findings[""]; ok { // as from dumps that name no node
		return r.Since(earlier)
	}
	r.Notes = append(r.Notes, "the baseline has no report of this node, so every error is new")
	return r
}
