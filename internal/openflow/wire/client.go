package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

const (
	// MaxGroupID is the highest real group. The ids above it mean "all" and
	// "any", and a description of all groups can abort ovs-vswitchd.
	MaxGroupID = 0xffffff00
	allGroups  = 0xfffffffc
	anyID      = 0xffffffff

	// groupsPerBatch keeps a batch of requests within a socket's buffer, so
	// that writing it cannot wait on replies that nobody is reading yet.
	groupsPerBatch = 1024
	// flowsPerBatch lets the many small tables share a round trip.
	flowsPerBatch = 4096
)

// Read fills bridge from the management socket at path.
func Read(ctx context.Context, path string, bridge *openflow.Bridge) error {
	received := errs.NewMeter()
	if err := read(ctx, path, bridge, received); err != nil {
		return fmt.Errorf("read flows from %s: %w", path, errs.Socket(ctx, "ovs-vswitchd", received, err))
	}
	return nil
}

func read(ctx context.Context, path string, bridge *openflow.Bridge, received io.Writer) error {
	c, err := dial(ctx, path, received)
	if err != nil {
		return err
	}
	defer c.conn.Close()
	defer c.endWith(ctx)()

	// Listing the groups before the flows and reading them after keeps a
	// group that comes or goes meanwhile from looking like an orphan.
	var listed []uint32
	if bridge.Destinations == nil && !bridge.SkipGroups {
		listed, err = c.groupIDs()
		if err != nil {
			return err
		}
	}
	d := newDecoder(bridge)
	if err := c.flows(d); err != nil {
		return err
	}
	bridge.Whole = true
	if bridge.SkipGroups {
		return nil
	}
	d.sharedInstructions = nil
	var indexing sync.WaitGroup
	indexing.Go(bridge.Index)
	defer indexing.Wait()
	wanted := bridge.UsedGroups()
	for _, id := range listed {
		wanted[id] = true
	}
	return c.groups(d, slices.Sorted(maps.Keys(wanted)))
}

type client struct {
	conn     net.Conn
	messages *framer
	xid      uint32
	pending  []byte
}

func dial(ctx context.Context, path string, received io.Writer) (*client, error) {
	conn, err := unixsocket.Dial(ctx, path)
	if err != nil {
		return nil, err
	}
	// The transaction ids are unlike anything in a bucket, which unwrap relies on.
	c := &client{conn: conn, messages: newFramer(io.TeeReader(conn, received)), xid: 0x6f760000}
	defer c.endWith(ctx)()
	if err := c.hello(); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// endWith closes the connection if ctx ends before stop is called.
func (c *client) endWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { c.conn.Close() })
}

func (c *client) hello() error {
	onlyVersion15 := []byte{0, 1, 0, 8, 0, 0, 0, 1 << version15}
	if _, err := c.conn.Write(appendMessage(nil, typeHello, c.xid, onlyVersion15)); err != nil {
		return err
	}
	if start, err := c.messages.in.Peek(2); err != nil {
		return err
	} else if start[1] != typeHello {
		return errs.Newf(errs.ErrWrongSource, "the peer does not speak OpenFlow; name a bridge's .mgmt socket")
	}
	m, err := c.messages.next()
	if err != nil {
		return err
	}
	// Without a bitmap, the header's version and all before it are allowed.
	allowed := m[0] >= version15
	for elements := (cursor{data: m[headerSize:]}); elements.more(); {
		if kind, bitmap := elements.element(); kind == 1 && len(bitmap) >= 4 {
			allowed = bitmap[3]&(1<<version15) != 0
		}
	}
	if !allowed {
		return errs.Newf(errs.ErrWrongSource,
			"the bridge does not allow OpenFlow 1.5, which ovn-controller needs too; "+
				"check the bridge's name and its protocols column")
	}
	return nil
}

// request queues a multipart request.
func (c *client) request(kind uint16, body []byte) {
	c.xid++
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 64), uint64(kind)<<48)
	c.pending = appendMessage(c.pending, typeMultipartRequest, c.xid, append(head, body...))
}

// exchange sends the queued requests and a barrier, and hands over each reply
// until the barrier's.
func (c *client) exchange(handle func(message) error) error {
	c.xid++
	c.pending = appendMessage(c.pending, typeBarrierRequest, c.xid, nil)
	err := c.send()
	for err == nil {
		var m message
		m, err = c.nextReply()
		if err != nil || m.kind() == typeBarrierReply {
			break
		}
		err = handle(m)
	}
	return err
}

// send writes the queued requests, if any.
func (c *client) send() error {
	if len(c.pending) == 0 {
		return nil
	}
	_, err := c.conn.Write(c.pending)
	c.pending = c.pending[:0]
	return err
}

// nextReply returns a multipart or a barrier reply. It answers the probes that come first.
func (c *client) nextReply() (message, error) {
	for {
		m, err := c.messages.next()
		if err != nil {
			return nil, err
		}
		switch m.kind() {
		case typeMultipartReply, typeBarrierReply:
			return m, nil
		case typeEchoRequest:
			if _, err := c.conn.Write(appendMessage(nil, typeEchoReply, m.xid(), m[headerSize:])); err != nil {
				return nil, err
			}
		case typeError:
			code := cursor{data: m[headerSize:]}
			return nil, fmt.Errorf("%w with OpenFlow error type %d, code %d", errRefused, code.u16(), code.u16())
		}
	}
}

var errRefused = errors.New("the bridge refused a request")

// tableSizes counts the flows of each table.
type tableSizes [openflow.NoTable]uint32

func (sizes *tableSizes) decode(m message) error {
	for entries := (cursor{data: m.entries()}); entries.more(); {
		entry := cursor{data: entries.take(24)}
		if table, _ := entry.u8(), entry.take(3); table != openflow.NoTable {
			sizes[table] = entry.u32()
		}
	}
	return nil
}

// flows asks table by table, since each request holds ovs-vswitchd's main thread.
func (c *client) flows(d *decoder) error {
	var sizes tableSizes
	c.request(multipartTables, nil)
	err := c.exchange(sizes.decode)
	decode := func(m message) error { return d.flows(m.entries()) }
	var queued uint32
	for table, size := range sizes {
		if err == nil && queued > 0 && size > 0 && queued+size > flowsPerBatch {
			err, queued = c.exchange(decode), 0
		}
		queued += size
		if size > 0 {
			c.request(multipartFlows, flowsRequest(uint8(table)))
		}
	}
	if err != nil {
		return err
	}
	return c.exchange(decode)
}

func flowsRequest(table uint8) []byte {
	body := make([]byte, 40)
	body[0] = table
	binary.BigEndian.PutUint32(body[4:], anyID) // output port
	binary.BigEndian.PutUint32(body[8:], anyID) // output group
	copy(body[32:], []byte{0, 1, 0, 4})         // an empty match
	return body
}

// groupIDs lists the groups through their statistics, which is safe at any size.
func (c *client) groupIDs() (ids []uint32, err error) {
	c.request(multipartGroupStats, groupRequest(allGroups))
	err = c.exchange(func(m message) error {
		for entries := (cursor{data: m.entries()}); entries.more(); {
			entry := nextEntry(&entries, m.oversized())
			entry.take(2)
			ids = append(ids, entry.u32())
			if entry.short {
				return malformed("group statistics")
			}
		}
		return nil
	})
	return ids, err
}

func (c *client) groups(d *decoder, ids []uint32) error {
	for batch := range slices.Chunk(ids, groupsPerBatch) {
		for _, id := range batch {
			if id <= MaxGroupID {
				c.request(multipartGroups, groupRequest(id))
			}
		}
		if err := c.exchange(d.groups); err != nil {
			return err
		}
	}
	return nil
}

func groupRequest(id uint32) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)<<32) }
