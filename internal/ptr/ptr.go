// Package ptr takes the address of a value that has none, such as a call's result.
package ptr

// To returns the address of a copy of v.
func To[T any](v T) *T { return &v }
