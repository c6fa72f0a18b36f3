package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// ErrNoMonitor is for a bridge that cannot report changes to its flows.
var ErrNoMonitor = errs.Newf(errs.ErrUnavailable, "a flow monitor needs Open vSwitch 3.0 or later")

// The commands of a flow monitor request.
const (
	monitorAdd    = 0
	monitorDelete = 2
)

// The events of a flow monitor.
const (
	eventInitial  = 0
	eventAdded    = 1
	eventRemoved  = 2
	eventModified = 3
	eventPaused   = 5
	eventResumed  = 6
)

const (
	// userTables leaves out table 254, which is Open vSwitch's own.
	userTables = 254
	// backlog is how many messages, of up to 64 KiB, may wait to be decoded.
	// Beyond that nothing is read, and Open vSwitch pauses the monitor.
	backlog = 256
)

// A subscription is a connection with a flow monitor on each table. Its
// goroutine passes on what arrives.
type subscription struct {
	*client
	// arrivals is closed when the connection ends, and err then says why.
	arrivals chan arrival
	err      error
}

type arrival struct {
	message
	at time.Time
}

// subscribe calls wake whenever an update has arrived, and when the connection ends.
func subscribe(ctx context.Context, c *client, wake func()) (*subscription, error) {
	defer c.endWith(ctx)()
	if err := c.requireMonitors(); err != nil {
		return nil, err
	}
	// One monitor for each table lets single tables be given up later.
	var all []byte
	for table := range uint8(userTables) {
		all = append(all, monitorRequest(monitorAdd, table)...)
	}
	c.request(multipartMonitor, all)
	// No flow has been read yet, so the updates that come meanwhile are of no use.
	err := c.exchange(func(message) error { return nil })
	if errors.Is(err, errRefused) {
		return nil, fmt.Errorf("%w; %w", ErrNoMonitor, err)
	} else if err != nil {
		return nil, err
	}
	s := &subscription{client: c, arrivals: make(chan arrival, backlog)}
	go func() {
		s.err = s.receive(wake)
		close(s.arrivals)
		wake()
	}()
	return s, nil
}

// requireMonitors asks for the version. An older Open vSwitch would read the
// request in Nicira's format, and take its middle for a header when refusing it.
func (c *client) requireMonitors() error {
	var version string
	c.request(multipartSwitch, nil)
	err := c.exchange(func(m message) error {
		const textSize = 256
		description := cursor{data: m.entries()}
		description.take(2 * textSize) // the maker and the hardware
		version = string(bytes.TrimRight(description.take(textSize), "\x00"))
		return nil
	})
	var major int
	if _, unreadable := fmt.Sscanf(version, "%d.", &major); unreadable == nil && major < 3 {
		return fmt.Errorf("%w, and this is %.20q", ErrNoMonitor, version)
	}
	return err
}

func monitorRequest(command, table uint8) []byte {
	const added, removed, modified, withInstructions = 1 << 1, 1 << 2, 1 << 3, 1 << 4
	body := binary.BigEndian.AppendUint32(nil, uint32(table)) // the monitor's id
	body = binary.BigEndian.AppendUint32(body, anyID)         // output port
	body = binary.BigEndian.AppendUint32(body, anyID)         // output group
	body = binary.BigEndian.AppendUint16(body, added|removed|modified|withInstructions)
	return append(body, table, command, 0, 1, 0, 4, 0, 0, 0, 0) // an empty match
}

func (s *subscription) receive(wake func()) error {
	for {
		m, err := s.nextReply()
		if err != nil {
			return err
		}
		if m.kind() == typeMultipartReply {
			s.arrivals <- arrival{slices.Clone(m), time.Now()}
		}
		if m.xid() == 0 { // it answers no request
			wake()
		}
	}
}

func (s *subscription) close() {
	s.conn.Close()
	for range s.arrivals { // until the goroutine has ended
	}
}
