// Package template expands OVN's per-chassis variables.
package template

import (
	"regexp"
	"strings"
)

var variable = regexp.MustCompile(`\^[A-Za-z_.][\w.]*`)

// Substitute replaces each ^NAME in text, as ovn-controller does. It also
// returns the first name that has no value, if any.
func Substitute(text string, variables map[string]string) (result, undefined string) {
	if !strings.Contains(text, "^") {
		return text, ""
	}
	result = variable.ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := variables[reference[1:]]
		if !ok && undefined == "" {
			undefined = reference[1:]
		}
		return value
	})
	return result, undefined
}
