package match

import (
	"fmt"
	"strconv"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

type operation uint8

const (
	allOf operation = iota // true without operands
	anyOf                  // false without operands
	comparison
	residence
	unknownTest
)

// An Expression is a parsed match, with every negation moved to its leaves.
type Expression struct {
	operation operation
	operands  []*Expression

	// A comparison holds a symbol's bits against constants. A residence has
	// the port as its one constant, and "==" or "!=".
	name      string
	symbol    *symbol
	bits      openflow.Range
	relation  string
	constants []constant

	// terms are those of a symbol's definition, which is expanded only once.
	terms []Term

	// These hold of the expression if they do of any part.
	inexact, unknown, namesPorts bool
}

type constant struct {
	kind   tokenKind
	text   string // a number as written, or the name of a port or set
	number number
}

var unknownExpression = &Expression{operation: unknownTest, inexact: true, unknown: true}

// Exact reports whether ovn-controller's flows accept just the packets of e's
// terms. Otherwise they may accept more.
func (e *Expression) Exact() bool { return !e.inexact }

// Understood reports whether e has only tests that this package knows.
// ovn-controller may refuse the whole of one that has others.
func (e *Expression) Understood() bool { return !e.unknown }

// NamesPorts reports whether e's terms depend on the datapath.
func (e *Expression) NamesPorts() bool { return e.namesPorts }

func combine(op operation, operands []*Expression) *Expression {
	if len(operands) == 1 {
		return operands[0]
	}
	e := &Expression{operation: op, operands: operands}
	for _, operand := range operands {
		e.inexact = e.inexact || operand.inexact
		e.unknown = e.unknown || operand.unknown
		e.namesPorts = e.namesPorts || operand.namesPorts
	}
	return e
}

var (
	opposite = map[string]string{"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
	mirrored = map[string]string{"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
)

// A parser stops at its first error: after one, every token is the end.
type parser struct {
	token   token
	rest    string
	depth   int
	negated bool
	err     error
}

// Parse reads an expression whose templates have been substituted. Its errors
// are ErrInvalid and ErrTooLarge.
func Parse(text string) (*Expression, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("%w: it has more than %d bytes", ErrTooLarge, MaxLength)
	}
	p := parser{rest: text}
	p.advance()
	e := p.expression()
	if p.token.kind != endToken {
		p.expected("the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

func (p *parser) advance() token {
	t := p.token
	p.token, p.rest = nextToken(p.rest)
	return t
}

func (p *parser) accept(text string) bool {
	if p.token.text != text {
		return false
	}
	p.advance()
	return true
}

func (p *parser) require(text string) {
	if !p.accept(text) {
		p.expected(strconv.Quote(text))
	}
}

func (p *parser) fail(format string, args ...any) *Expression {
	if p.err == nil {
		p.err = fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
	}
	p.token, p.rest = token{}, ""
	return unknownExpression
}

func (p *parser) expected(what string) {
	if p.token.kind == endToken {
		p.fail("it ends where %s should be", what)
	}
	p.fail("%.40q stands where %s should be", p.token.text, what)
}

// join combines operands, by De Morgan's laws inside a negation.
func (p *parser) join(and bool, operands ...*Expression) *Expression {
	if and != p.negated {
		return combine(allOf, operands)
	}
	return combine(anyOf, operands)
}

func (p *parser) expression() *Expression {
	operands := []*Expression{p.operand()}
	connective := p.token.text
	if connective != "&&" && connective != "||" {
		return operands[0]
	}
	for p.accept(connective) {
		operands = append(operands, p.operand())
	}
	if p.token.text == "&&" || p.token.text == "||" {
		return p.fail("&& and || need parentheses when used together")
	}
	return p.join(connective == "&&", operands...)
}

func (p *parser) operand() *Expression {
	if !p.accept("!") {
		e, _ := p.primary()
		return e
	}
	p.negated = !p.negated
	e, atomic := p.primary()
	p.negated = !p.negated
	if !atomic {
		return p.fail("! needs parentheses around a comparison")
	}
	return e
}

func (p *parser) primary() (e *Expression, atomic bool) {
	switch {
	case p.accept("("):
		if p.depth == MaxNesting {
			return p.fail("parentheses are nested more than %d deep", MaxNesting), true
		}
		p.depth++
		e = p.expression()
		p.depth--
		p.require(")")
		return e, true
	case p.accept("is_chassis_resident"):
		return p.residence(), true
	case p.token.kind != nameToken:
		return p.constantFirst()
	}
	f := p.field()
	if !p.atRelation() {
		isPort, isWide := f.symbol != nil && f.symbol.port, f.bits.Width > 1 && !p.negated
		if isPort || isWide {
			return p.fail("%s needs a comparison", f.name), true
		}
		return p.compare(f, "!=", values{constants: zero}), true
	}
	relation := p.advance().text
	return p.compare(f, relation, p.values()), false
}

var zero = []constant{{kind: numberToken, text: "0", number: number{mask: openflow.Ones(128)}}}

func (p *parser) atRelation() bool {
	return p.token.kind == punctuationToken && opposite[p.token.text] != ""
}

func (p *parser) residence() *Expression {
	p.require("(")
	if p.token.kind != stringToken {
		p.expected("a port's name")
	}
	e := &Expression{operation: residence, relation: "==", constants: []constant{p.constant()}}
	p.require(")")
	if p.negated {
		e.relation = "!="
	}
	return e
}

// constantFirst reads "1", "80 == tcp.dst" and "1024 <= tcp.dst <= 2048".
func (p *parser) constantFirst() (e *Expression, atomic bool) {
	first := p.token.text
	low := p.values()
	if !p.atRelation() {
		if first != "0" && first != "1" {
			p.expected("a comparison")
		}
		return p.join(first == "1"), true
	}
	relation := p.advance().text
	f := p.field()
	e = p.compare(f, mirrored[relation], low)
	if !p.atRelation() {
		return e, false
	}
	second := p.advance().text
	if ends := relation[:1] + second[:1]; ends != "<<" && ends != ">>" {
		return p.fail("a range needs < on both sides, or > on both"), false
	}
	return p.join(true, e, p.compare(f, second, p.values())), false
}

// A reference is a symbol, or some bits of it. An unknown name has no symbol.
type reference struct {
	name   string
	symbol *symbol
	bits   openflow.Range
}

func (p *parser) field() reference {
	if p.token.kind != nameToken {
		p.expected("a field")
	}
	f := reference{name: p.advance().text}
	f.symbol = symbols[f.name]
	if f.symbol != nil {
		f.bits = f.symbol.bits
	}
	if !p.accept("[") {
		return f
	}
	first := p.bit()
	last := first
	if p.accept("..") {
		last = p.bit()
	}
	p.require("]")
	switch {
	case f.symbol == nil:
	case first > last || last >= f.bits.Width || f.symbol.nominal:
		p.fail("%s has no bits %d to %d to test", f.name, first, last)
	default:
		f.bits.Offset, f.bits.Width = f.bits.Offset+first, last-first+1
	}
	return f
}

func (p *parser) bit() uint8 {
	n, ok := parsePlainNumber(p.token.text)
	if !ok || n.notation != openflow.Decimal || !n.fits(7) {
		p.expected("a bit's number")
	}
	p.advance()
	return uint8(n.value.Lo)
}

// values are the constants on one side of a comparison.
type values struct {
	constants []constant
	isSet     bool
}

func (p *parser) values() values {
	if !p.accept("{") {
		c := p.constant()
		return values{[]constant{c}, c.kind == addressSetToken || c.kind == portGroupToken}
	}
	v := values{isSet: true}
	for p.err == nil {
		v.constants = append(v.constants, p.constant())
		p.accept(",")
		if p.accept("}") {
			break
		}
	}
	return v
}

func (p *parser) constant() constant {
	c := constant{kind: p.token.kind, text: p.token.text}
	var ok bool
	switch c.kind {
	case numberToken:
		c.number, ok = parseNumber(c.text)
	case stringToken:
		c.text, ok = unquote(c.text)
	case addressSetToken, portGroupToken:
		c.text = c.text[1:]
		ok = c.text != "" && !isDigit(c.text[0])
	default:
	}
	if !ok {
		p.expected("a constant")
	}
	p.advance()
	return c
}

// compare checks a comparison against the rules of its field, and adds the
// field's prerequisite, which holds even under a negation.
func (p *parser) compare(f reference, relation string, v values) *Expression {
	if p.err != nil || f.symbol == nil {
		return unknownExpression
	}
	if p.negated {
		relation = opposite[relation]
	}
	if f.symbol.holds != nil {
		return p.predicate(f, relation, v)
	}
	ordered := relation != "==" && relation != "!="
	switch {
	case f.symbol.nominal && relation != "==":
		return p.fail("%s can only be tested for equality", f.name)
	case ordered && v.isSet, ordered && v.constants[0].number.masked:
		return p.fail("only == and != can be used with sets and masks")
	case f.bits.Field == openflow.VLANTCI && f.bits.Width > 1 && relation != "==":
		return unknownExpression // OpenFlow cannot mask a VLAN's priority
	}
	e := &Expression{
		operation: comparison, name: f.name, symbol: f.symbol, bits: f.bits,
		relation: relation, constants: v.constants, namesPorts: f.symbol.port,
	}
	if relation != "==" { // releases differ in how they split the rest of an address space
		e.inexact = f.bits.Width > 16 || v.isSet
	}
	for _, c := range v.constants {
		isName := c.kind == stringToken || c.kind == portGroupToken
		badNumber := c.kind == numberToken && !e.accepts(c.number)
		if isName != f.symbol.port || badNumber {
			return p.fail("%s cannot be compared with %.40q", f.name, c.text)
		}
	}
	if f.symbol.prerequisite == nil {
		return e
	}
	return combine(allOf, []*Expression{f.symbol.prerequisite, e})
}

func (e *Expression) accepts(n number) bool {
	width := e.bits.Width
	if e.bits.Field.Name == "arp_op" {
		width = 8 // Open vSwitch keeps no more
	}
	masksNominal := n.masked && e.symbol.nominal
	return n.fits(width) && !masksNominal
}

func (p *parser) predicate(f reference, relation string, v values) *Expression {
	c := v.constants[0]
	switch {
	case v.isSet, c.kind != numberToken, c.text != "0" && c.text != "1", relation != "==" && relation != "!=":
		return p.fail("%s can only be 0 or 1", f.name)
	case (relation == "==") == (c.text == "1"):
		return f.symbol.holds
	case f.symbol.fails == nil:
		return p.fail("%s cannot be negated", f.name)
	}
	return f.symbol.fails
}
