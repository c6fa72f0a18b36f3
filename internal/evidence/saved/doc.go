// Package saved reads saved evidence and writes captures. It recognises files
// by their content, and works out which node each belongs to.
package saved
