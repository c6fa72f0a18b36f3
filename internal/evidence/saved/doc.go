// Package saved reads saved evidence, whatever it is packed in, and writes
// captures. It recognises members by content, reads archives as streams, and
// extracts nothing to disk.
package saved
