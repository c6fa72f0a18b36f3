package live

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ovnverify/ovnverify/internal/unixsocket"
)

// OnNode implements [part.Node].
func (l *Live) OnNode() bool { return l.Remote == nil }

// AskSwitch implements [part.Node].
func (l *Live) AskSwitch(ctx context.Context, consume func(io.Reader) error, command ...string) error {
	if l.Remote == nil {
		ctx, cancel := context.WithTimeout(ctx, l.Timeout)
		defer cancel()
		return l.switchDaemon().stream(ctx, consume, command)
	}
	appctl := func(target string) error {
		argv := append([]string{"ovs-appctl", l.Remote.TimeoutFlag(), "-t", target}, command...)
		return l.Remote.Stream(ctx, consume, argv...)
	}
	err := appctl("ovs-vswitchd")
	if found := lockedElsewhere.FindStringSubmatch(fmt.Sprint(err)); found != nil {
		return appctl(found[2] + "." + found[1] + ".ctl")
	}
	return err
}

// stream hands on an answer as it arrives. It is one JSON string, which a decoder would hold whole.
func (d daemon) stream(ctx context.Context, consume func(io.Reader) error, command []string) error {
	if d.socket == "" {
		return fmt.Errorf("found no control socket of %s", d.name)
	}
	conn, err := unixsocket.Dial(ctx, d.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := struct {
		ID     int      `json:"id"`
		Method string   `json:"method"`
		Params []string `json:"params"`
	}{Method: command[0], Params: command[1:]}
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = readAnswer(bufio.NewReaderSize(conn, 64<<10), consume)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s: %w", d.name, errNoAnswer)
	}
	return err
}

// readAnswer takes a reply whose members are all scalars, of which only the result or the error is a string.
func readAnswer(r *bufio.Reader, consume func(io.Reader) error) error {
	const longest = 4096
	var key string
	for {
		c, err := r.ReadByte()
		switch {
		case err != nil:
			return io.ErrUnexpectedEOF
		case c == '}':
			return errors.New("the reply has no result")
		case c == ',':
			key = ""
		case c != '"':
		case key == "result":
			return consume(&jsonString{r: r})
		default:
			text, err := io.ReadAll(io.LimitReader(&jsonString{r: r}, longest))
			if err != nil {
				return err
			} else if key == "error" {
				return errors.New(strings.Join(strings.Fields(string(text)), " "))
			}
			key = string(text)
		}
	}
}

// A jsonString reads from after the opening quote to the closing one. Escaped characters beyond ASCII become "?".
type jsonString struct {
	r     *bufio.Reader
	ended bool
}

func (s *jsonString) Read(p []byte) (n int, err error) {
	for ; n < len(p) && !s.ended; n++ {
		c, err := s.r.ReadByte()
		if c == '"' {
			s.ended = true
			break
		} else if c == '\\' {
			c, err = s.escaped()
		}
		if err != nil {
			return n, io.ErrUnexpectedEOF
		}
		p[n] = c
	}
	if s.ended {
		return n, io.EOF
	}
	return n, nil
}

func (s *jsonString) escaped() (byte, error) {
	c, err := s.r.ReadByte()
	if i := strings.IndexByte("bfnrt", c); i >= 0 {
		return "\b\f\n\r\t"[i], nil
	} else if c != 'u' {
		return c, err
	}
	var digits [4]byte
	if _, err := io.ReadFull(s.r, digits[:]); err != nil {
		return 0, err
	}
	code, err := strconv.ParseUint(string(digits[:]), 16, 16)
	if code >= utf8.RuneSelf {
		code = '?'
	}
	return byte(code), err
}
