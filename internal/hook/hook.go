// Package hook is the one door between the public types and the internal ones.
//
// The library works on internal values, such as rows and package report's, and
// converts them at its edge. The conversions need what the public packages do
// not export, so they live beside the public types. Exporting them would put
// internal types in the API. Instead each is registered here, when its package
// starts, and is found again by its two types.
package hook

import "fmt"

// conversions are functions of different types, which only this package mixes.
var conversions []any

// Register makes a conversion known. Call it from an init function.
func Register[From, To any](convert func(From) To) { conversions = append(conversions, convert) }

// Convert applies the registered conversion. It panics if there is none, which
// no input can cause.
func Convert[To, From any](from From) To {
	for _, registered := range conversions {
		if convert, ok := registered.(func(From) To); ok {
			return convert(from)
		}
	}
	panic(fmt.Sprintf("hook: no conversion from %T to %T", from, *new(To)))
}

// Each converts a list. It keeps nil apart from empty, as JSON does.
func Each[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
