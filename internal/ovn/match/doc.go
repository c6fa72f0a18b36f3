// Package match reads the match language of logical flows, as ovn-sb(5)
// defines it, and expands an expression into the packets that it accepts.
//
// Parse refuses what ovn-controller refuses, so an expression that parses
// has flows. It accepts symbols that it does not know, since releases add
// them, and marks the terms that use one as loose.
package match

import "errors"

// The limits. Time and memory are linear below them.
const (
	// MaxLength bounds an expression's text, in bytes.
	MaxLength = 1 << 20
	// MaxNesting bounds parentheses, as ovn-controller does.
	MaxNesting = 100
	// maxTerms bounds the alternatives that an expression expands to.
	maxTerms = 20_000
	// maxSteps bounds the work of an expansion, beyond listing its sets.
	maxSteps = 2_000_000
)

var (
	// ErrInvalid is for an expression that ovn-controller cannot use either.
	ErrInvalid = errors.New("invalid match")
	// ErrTooLarge is for an expression past a limit.
	ErrTooLarge = errors.New("match too large")
	// ErrUnknownSet is for an address set or port group that does not exist.
	ErrUnknownSet = errors.New("no such set")
)
