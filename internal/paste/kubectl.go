package paste

import "regexp"

// AroundKubectl matches the lines that a paste has between kubectl's outputs.
var AroundKubectl = regexp.MustCompile(`(?m)^(?:` +
	`(?:[^\s"{].*)?[$#%>❯] (?:sudo )?(?:kubectl|oc|k) .*|(?:[^\s"{-].*)?[$#%>❯] ?|` + // prompts
	`Warning: .*|[WE]\d{4} .*|` + // kubectl's warnings
	"```.*" + `)\r?$`) // Markdown's fences
