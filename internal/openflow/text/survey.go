package text

import (
	"bytes"
	"strings"

	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// Contents is what a text holds, found without parsing it.
type Contents struct {
	Flows, Groups bool
	// Logical is set if flows match on metadata, as an integration bridge's do.
	Logical bool
	// Protocol is the first header's OpenFlow version, as in "1.5", if any.
	Protocol string
	// Methods is set if groups come with their selection methods.
	Methods bool
	// Announced is set if a reply header or a command says that a dump follows.
	Announced bool
	// TableZero is set if the flows of table 0 are there.
	TableZero bool
}

// Sniff surveys the start of a text.
func Sniff(head []byte) (c Contents) {
	// Spare most of a support bundle's files the closer look.
	if bytes.Contains(head, []byte("actions")) || bytes.Contains(head, []byte(" reply ")) {
		_ = savedtext.EachText(bytes.NewReader(head), c.Add) // head is shorter than any limit
	}
	return c
}

// Add takes the text's next line.
func (c *Contents) Add(line string) {
	switch kind, text := classify(line); kind {
	case commandLine:
		c.Announced = c.Announced || dumpCommand.MatchString(text)
	case flowHeader, groupHeader:
		c.Flows, c.Groups, c.Announced = c.Flows || kind == flowHeader, c.Groups || kind == groupHeader, true
		if _, version, ok := strings.Cut(text, "(OF"); c.Protocol == "" && ok {
			c.Protocol, _, _ = strings.Cut(version, ")")
		} else if c.Protocol == "" {
			c.Protocol = "1.0"
		}
	case flowLine:
		if c.Logical && c.TableZero || !strings.Contains(text, "priority=") {
			break
		}
		c.Flows = true
		c.Logical = c.Logical || strings.Contains(text, ",metadata=")
		c.TableZero = c.TableZero || strings.Contains(text, "table=0,") || strings.Contains(text, ",in_port=")
	case groupLine:
		c.Groups = true
		c.Methods = c.Methods || strings.Contains(text, "bucket_id:")
	default:
	}
}
