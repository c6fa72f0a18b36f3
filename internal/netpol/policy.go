package netpol

import (
	"encoding/json"
	"net/netip"
	"slices"
)

// A Policy is a NetworkPolicy.
type Policy struct {
	Meta
	Spec Spec `json:"spec"`
	// Opaque is set if its Spec could not be read, or does not tell all that it does.
	Opaque bool `json:"opaque,omitzero"`
}

// A Spec is as the API has it, and so are the types below.
type Spec struct {
	PodSelector Selector    `json:"podSelector"`
	Ingress     []Rule      `json:"ingress,omitempty"`
	Egress      []Rule      `json:"egress,omitempty"`
	PolicyTypes []Direction `json:"policyTypes,omitempty"`
}

// A Direction is that of a connection, as a selected pod sees it.
type Direction string

// The directions.
const (
	Ingress Direction = "Ingress"
	Egress  Direction = "Egress"
)

// A Rule allows some peers on some ports. An empty list stands for all.
type Rule struct {
	From  []Peer `json:"from,omitempty"`
	To    []Peer `json:"to,omitempty"`
	Ports []Port `json:"ports,omitempty"`
}

// A Peer has an IPBlock, or one or both of the selectors.
type Peer struct {
	PodSelector       *Selector `json:"podSelector,omitzero"`
	NamespaceSelector *Selector `json:"namespaceSelector,omitzero"`
	IPBlock           *IPBlock  `json:"ipBlock,omitzero"`
}

// An IPBlock is a range of addresses.
type IPBlock struct {
	CIDR   netip.Prefix   `json:"cidr"`
	Except []netip.Prefix `json:"except,omitempty"`
}

// A Port is one port, a range, or all of a protocol's.
type Port struct {
	Protocol string       `json:"protocol,omitempty"`
	Port     NumberOrName `json:"port,omitzero"`
	EndPort  uint16       `json:"endPort,omitzero"`
}

// NumberOrName is a JSON number or string.
type NumberOrName struct {
	Number uint16
	Name   string
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *NumberOrName) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &n.Name) == nil {
		return nil
	}
	return json.Unmarshal(text, &n.Number)
}

// MarshalJSON implements json.Marshaler.
func (n NumberOrName) MarshalJSON() ([]byte, error) {
	if n.Name != "" {
		return json.Marshal(n.Name)
	}
	return json.Marshal(n.Number)
}

// A Selector requires all that it lists, so an empty one selects everything.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// A Requirement tests one label.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

func (s *Selector) requirements() []Requirement {
	if s == nil {
		return nil
	}
	all := slices.Clone(s.MatchExpressions)
	for key, value := range s.MatchLabels {
		all = append(all, Requirement{key, "In", []string{value}})
	}
	return all
}

func (s *Selector) matches(labels map[string]string) bool {
	return !slices.ContainsFunc(s.requirements(), func(r Requirement) bool { return !r.holds(labels) })
}

func (r Requirement) holds(labels map[string]string) bool {
	value, exists := labels[r.Key]
	listed := exists && slices.Contains(r.Values, value)
	switch r.Operator {
	case "In":
		return listed
	case "NotIn":
		return !listed
	case "Exists":
		return exists
	case "DoesNotExist":
		return !exists
	}
	return false // the API server refuses any other
}

func (p *Policy) selectors() []*Selector {
	all := []*Selector{&p.Spec.PodSelector}
	for _, rule := range slices.Concat(p.Spec.Ingress, p.Spec.Egress) {
		for _, peer := range slices.Concat(rule.From, rule.To) {
			all = append(all, peer.PodSelector, peer.NamespaceSelector)
		}
	}
	return all
}

// Governs reports whether p isolates its pods in a direction.
func (p *Policy) Governs(d Direction) bool {
	if len(p.Spec.PolicyTypes) == 0 { // as the API server would fill them in
		return d == Ingress || len(p.Spec.Egress) > 0
	}
	return slices.Contains(p.Spec.PolicyTypes, d)
}

func (p *Policy) rules(d Direction) []Rule {
	if d == Ingress {
		return p.Spec.Ingress
	}
	return p.Spec.Egress
}
