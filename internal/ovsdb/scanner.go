package ovsdb

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what ovsdb-server does, and saves the work of refusing it.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// longestValue bounds what is held of a stream at once.
const longestValue = 256 << 20

// A scanner walks JSON without decoding it. After its first error, which it keeps, it finds nothing.
type scanner struct {
	in     jsontext.Decoder
	text   bytes.Buffer
	stream source
	err    error
}

// A source keeps its reader's error, which jsontext takes for bad syntax if it comes inside a nested value.
type source struct {
	io.LimitedReader
	err error
}

func (s *source) Read(p []byte) (n int, err error) {
	n, s.err = s.LimitedReader.Read(p)
	return n, s.err
}

// over starts s on a text, of which its values are then parts.
func (s *scanner) over(text []byte) *scanner {
	s.text, s.err = *bytes.NewBuffer(text), nil
	s.in.Reset(&s.text, lenient...)
	return s
}

// scanStream returns a scanner whose values last only until it reads on.
func scanStream(r io.Reader) *scanner {
	s := &scanner{stream: source{LimitedReader: io.LimitedReader{R: r, N: longestValue}}}
	s.in.Reset(&s.stream, lenient...)
	return s
}

// next returns the kind of the next value.
func (s *scanner) next() jsontext.Kind { return s.in.PeekKind() }

// value reads the next one, whole.
func (s *scanner) value() (v jsontext.Value) {
	if s.err == nil {
		s.stream.N = longestValue
		v, s.err = s.in.ReadValue()
	}
	return v
}

// enter reads an opening bracket, or else passes over the value.
func (s *scanner) enter(bracket jsontext.Kind) bool {
	if s.err != nil || s.in.PeekKind() != bracket {
		s.value()
		return false
	}
	_, s.err = s.in.ReadToken()
	return true
}

// before reports whether more comes before a closing bracket, and reads the bracket if not.
func (s *scanner) before(bracket jsontext.Kind) bool {
	if s.err == nil && s.in.PeekKind() == bracket {
		_, s.err = s.in.ReadToken()
		return false
	}
	return s.err == nil
}

// members yields an object's names. The loop's body must read each one's value.
func (s *scanner) members(yield func(name []byte) bool) {
	for more := s.enter('{'); more && s.before('}'); {
		more = yield(unquote(s.value()))
	}
}

// elements yields an array's indexes. The loop's body must read each element.
func (s *scanner) elements(yield func(int) bool) {
	for i, more := 0, s.enter('['); more && s.before(']'); i++ {
		more = yield(i)
	}
}

// unquote returns a string's content, and any other value as it is.
func unquote(v jsontext.Value) []byte {
	switch {
	case len(v) == 0 || v[0] != '"':
		return v
	case bytes.IndexByte(v, '\\') < 0:
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // it replaces invalid UTF-8
	return text
}

// fields returns the members of an object, or none for another value.
func fields(object []byte) map[string]jsontext.Value {
	values, in := map[string]jsontext.Value{}, new(scanner).over(object)
	for name := range in.members {
		values[string(name)] = in.value()
	}
	return values
}
