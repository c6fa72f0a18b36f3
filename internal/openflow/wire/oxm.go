package wire

import (
	"fmt"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// An oxm is one field with its value, as matches and set_field carry them.
type oxm struct {
	header      uint32
	payload     []byte
	field       *openflow.Field // nil if we do not model it
	value, mask openflow.Bits
}

const (
	oxmHasMask      = 1 << 8
	oxmExperimenter = 0xffff
)

func (c *cursor) oxm() oxm {
	o := oxm{header: c.u32()}
	o.payload = c.take(int(o.header & 0xff))
	payload := cursor{data: o.payload}
	field := payload.fieldAfter(o.header)
	value, mask := payload.rest(), []byte(nil)
	if o.header&oxmHasMask != 0 {
		value, mask = value[:len(value)/2], value[len(value)/2:]
	}
	if field == nil || len(value) == 0 || len(value) > 16 || len(mask) > 16 {
		return o
	}
	o.field, o.mask = field, openflow.Ones(field.Width)
	if mask != nil {
		o.mask = o.mask.And(openflow.FromBytes(mask))
	}
	o.value = openflow.FromBytes(value).And(o.mask)
	return o
}

func (o oxm) opaque() string { return fmt.Sprintf("oxm_%08x=0x%x", o.header, o.payload) }

// fieldHeader reads a field's name alone. It returns nil for an unknown one.
func (c *cursor) fieldHeader() *openflow.Field { return c.fieldAfter(c.u32()) }

// fieldAfter returns the field that header names, and reads the experimenter's id if one follows.
func (c *cursor) fieldAfter(header uint32) *openflow.Field {
	if header>>16 != oxmExperimenter {
		return openflow.FieldForHeader(header)
	}
	if c.u32() == vendorNicira {
		return openflow.NiciraField(header)
	}
	return nil
}

// packedRange reads Nicira's offset and width in one 16-bit word.
func packedRange(field *openflow.Field, packed uint16) (openflow.Range, bool) {
	return openflow.NewRange(field, int(packed>>6), int(packed&0x3f)+1)
}
