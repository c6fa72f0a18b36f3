package wire

import "encoding/binary"

// A cursor reads big-endian values. Past the end it reads zeros and remembers
// that, so that a decoder checks once instead of at every field.
type cursor struct {
	data []byte
	// at is moved, not data, since each write of a pointer is work for the collector.
	at    int
	short bool
}

var zeros [16]byte

func (c *cursor) rest() []byte { return c.data[c.at:] }

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data)-c.at {
		c.at, c.short = len(c.data), true
		return nil
	}
	c.at += n
	return c.data[c.at-n : c.at]
}

// fixed is take for at most 16 bytes, and always returns n of them.
func (c *cursor) fixed(n int) []byte {
	if taken := c.take(n); taken != nil {
		return taken
	}
	return zeros[:n]
}

func (c *cursor) u8() uint8   { return c.fixed(1)[0] }
func (c *cursor) u16() uint16 { return binary.BigEndian.Uint16(c.fixed(2)) }
func (c *cursor) u32() uint32 { return binary.BigEndian.Uint32(c.fixed(4)) }
func (c *cursor) u64() uint64 { return binary.BigEndian.Uint64(c.fixed(8)) }

func (c *cursor) more() bool { return c.at < len(c.data) }

// entry cuts off what begins with its own length, as a flow, a group and a bucket do.
func (c *cursor) entry() cursor { return cursor{data: c.take(int(c.u16()) - 2)} }

// element reads a type, a length that counts those four bytes, and the body,
// then skips the padding to eight bytes. Actions, instructions, matches,
// statistics and properties all have this form.
func (c *cursor) element() (kind uint16, body []byte) {
	kind = c.u16()
	length := int(c.u16())
	body = c.take(length - 4)
	c.take(min(-length&7, len(c.rest())))
	return kind, body
}
