package metrics

import "github.com/prometheus/client_golang/prometheus"

// bounds reach from a small node's milliseconds to a stuck ovn-controller's minutes.
var bounds = [...]float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

// A histogram is a plain value, so that the zero Exporter works.
type histogram struct {
	count  uint64
	sum    float64
	atMost [len(bounds)]uint64
}

func (h *histogram) observe(seconds float64) {
	h.count++
	h.sum += seconds
	for i, bound := range bounds {
		if seconds <= bound {
			h.atMost[i]++
		}
	}
}

func (h *histogram) metric(desc *prometheus.Desc) prometheus.Metric {
	buckets := make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		buckets[bound] = h.atMost[i]
	}
	return prometheus.MustNewConstHistogram(desc, h.count, h.sum, buckets)
}
