package paste

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// AroundKubectl matches the lines that a paste has between kubectl's outputs.
var AroundKubectl = regexp.MustCompile(`(?m)^(?:` +
	`(?:[^\s"{].*)?[$#%>❯] (?:sudo )?(?:kubectl|oc|k) .*|(?:[^\s"{-].*)?[$#%>❯] ?|` + // prompts
	`Warning: .*|[WE]\d{4} .*|` + // kubectl's warnings
	"```.*" + `)\r?$`) // Markdown's fences

// A KubectlOutput is what one command of a paste printed.
type KubectlOutput struct {
	Text string
	// Chosen is set if the command named objects, or had a selector.
	Chosen bool
}

// KubectlOutputs splits a paste.
func KubectlOutputs(text string) iter.Seq[KubectlOutput] {
	return func(yield func(KubectlOutput) bool) {
		start, chosen := 0, false
		for _, line := range AroundKubectl.FindAllStringIndex(text, -1) {
			if !yield(KubectlOutput{text[start:line[0]], chosen}) {
				return
			}
			if _, args, isGet := strings.Cut(text[line[0]:line[1]], " get "); isGet {
				chosen = choosesObjects(args)
			}
			start = line[1]
		}
		yield(KubectlOutput{text[start:], chosen})
	}
}

var (
	selectorOption = regexp.MustCompile(`^(-l|--selector|--field-selector)`)
	takeAValue     = []string{"-n", "--namespace", "-o", "--output", "--context", "--kubeconfig", "--chunk-size"}
)

// choosesObjects reads the arguments of "kubectl get". Whole lists take one operand, the kinds.
func choosesObjects(args string) bool {
	args, filter, _ := strings.Cut(args, "|")
	args, _, _ = strings.Cut(args, ">")
	operands, isValue := 0, false
	for word := range strings.FieldsSeq(args) {
		switch {
		case isValue:
		case selectorOption.MatchString(word):
			return true
		case strings.HasPrefix(word, "-"):
		case strings.Contains(word, "/"):
			return true
		default:
			operands++
		}
		isValue = slices.Contains(takeAValue, word)
	}
	return operands > 1 || strings.Contains(filter, "select(")
}
