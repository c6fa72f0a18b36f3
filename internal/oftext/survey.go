package oftext

import (
	"bytes"
	"io"
	"strings"

	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// Contents is what a text holds, found without parsing it.
type Contents struct {
	Flows, Groups bool
	// Logical is set if flows match on metadata, as an integration bridge's do.
	Logical bool
	// Tailed is set if the text begins after the flows of table 0.
	Tailed bool
	// Protocol is the first header's OpenFlow version, as in "1.5", if any.
	Protocol string
	// Methods is set if groups come with their selection methods.
	Methods bool
}

// Sniff reports whether head starts a text with flows or groups.
func Sniff(head []byte) bool {
	// Spare most of a support bundle's files the closer look.
	if !bytes.Contains(head, []byte("actions")) && !bytes.Contains(head, []byte(" reply ")) {
		return false
	}
	c, _ := Survey(bytes.NewReader(head)) // head is shorter than any limit
	return c.Flows || c.Groups
}

// Survey reads r to its end.
func Survey(r io.Reader) (Contents, error) {
	var c Contents
	tableZero := false
	err := savedtext.EachLine(r, func(l savedtext.Line) error {
		switch kind := classify(l.Text); kind {
		case flowHeader, groupHeader:
			c.Flows, c.Groups = c.Flows || kind == flowHeader, c.Groups || kind == groupHeader
			if _, version, ok := strings.Cut(l.Text, "(OF"); c.Protocol == "" && ok {
				c.Protocol, _, _ = strings.Cut(version, ")")
			} else if c.Protocol == "" {
				c.Protocol = "1.0"
			}
		case flowLine:
			if c.Logical && tableZero || !strings.Contains(l.Text, "priority=") {
				break
			}
			c.Flows = true
			c.Logical = c.Logical || strings.Contains(l.Text, ",metadata=")
			tableZero = tableZero || strings.Contains(l.Text, "table=0,") || strings.Contains(l.Text, ",in_port=")
		case groupLine:
			c.Groups = true
			c.Methods = c.Methods || strings.Contains(l.Text, "bucket_id:")
		default:
		}
		return nil
	})
	c.Tailed = c.Logical && !tableZero
	return c, err
}
