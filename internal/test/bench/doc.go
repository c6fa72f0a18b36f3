// Package bench measures the command against the tools that only print the
// evidence, on real nodes. "make bench" runs it; docs/performance.md has the figures.
package bench
