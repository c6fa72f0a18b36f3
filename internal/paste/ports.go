package paste

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PortNumbers turn the names that ovs-ofctl prints on a terminal back into numbers.
type PortNumbers map[string]uint16

// longestPortName is what OpenFlow has room for.
const longestPortName = 15

// NewPortNumbers cuts the names as OpenFlow does. Where two are then alike,
// ovs-ofctl prints numbers.
func NewPortNumbers(byName map[string]uint16) PortNumbers {
	numbers, alike := PortNumbers{}, map[string]bool{}
	for name, number := range byName {
		cut := name[:min(longestPortName, len(name))]
		_, taken := numbers[cut]
		numbers[cut], alike[cut] = number, taken
	}
	for name, isAlike := range alike {
		if isAlike {
			delete(numbers, name)
		}
	}
	return numbers
}

var (
	portList = regexp.MustCompile(`\b(in_port=|output:)(?:"[^"]*"|[A-Za-z]\w*)|\b(members:)[^)]*`)
	portName = regexp.MustCompile(`"[^"]*"|[A-Za-z]\w*`)
)

// replace leaves a name that it does not know.
func (numbers PortNumbers) replace(flow string) string {
	has := func(word string) bool { return strings.Contains(flow, word) }
	if len(numbers) == 0 || !slices.ContainsFunc([]string{"in_port=", "output:", "members:"}, has) {
		return flow
	}
	return portList.ReplaceAllStringFunc(flow, func(term string) string {
		value := strings.IndexAny(term, "=:") + 1
		return term[:value] + portName.ReplaceAllStringFunc(term[value:], func(name string) string {
			if number, ok := numbers[strings.Trim(name, `"`)]; ok {
				return strconv.Itoa(int(number))
			}
			return name
		})
	})
}
