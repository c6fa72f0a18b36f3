package kube

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/listing"
)

// This file reads the signs that a list is not all there is.

func init() {
	hook.Register(func(m *Meta) *listing.Item { return &m.item })
	hook.Register(func(o *Objects) *listing.Extent { return &o.extent })
}

// A listHeader is what a list says of itself.
type listHeader struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Continue  string `json:"continue" yaml:"continue"`
		Remaining int64  `json:"remainingItemCount" yaml:"remainingItemCount"`
	} `json:"metadata"`
	// Written is there if WriteJSON wrote the list.
	Written *provenance `json:"ovnverify" yaml:"-"`
}

// A position is how many objects had been read at some point.
type position struct{ services, slices, pods, policies, malformed int }

func (o *Objects) position() position {
	return position{len(o.Services), len(o.EndpointSlices), len(o.Pods), len(o.policy.Policies), len(o.Malformed)}
}

// endList notes how much the list that began at start covers.
func (o *Objects) endList(start position, header listHeader) {
	services := o.Services[start.services:]
	if p := header.Written; p != nil {
		o.join([]*Objects{{Complete: p.Complete, extent: p.Extent, Malformed: p.Malformed, policy: p.Policy}})
		return
	}
	if slices.ContainsFunc(services, func(s Service) bool { return s.Namespace != services[0].Namespace }) {
		o.extent.AllNamespaces = true
	}
	isPaged := header.Metadata.Continue != "" || header.Metadata.Remaining > 0
	if !isPaged {
		o.endPolicyList(start)
	}
	switch {
	case isPaged:
		setGap(services, listing.Paged)
		for i := start.slices; i < len(o.EndpointSlices); i++ {
			o.EndpointSlices[i].item.Gap = listing.Paged
		}
		for i := start.pods; i < len(o.Pods); i++ {
			o.Pods[i].item.Listed = false
		}
	case header.Kind == kindService+"List": // not kubectl's: a must-gather saves these whole
	case shareALabel(services):
		setGap(services, listing.Selected)
	}
}

func setGap(services []Service, gap listing.Gap) {
	for i := range services {
		services[i].item.Gap = gap
	}
}

// shareALabel goes by keys, since a selector may allow several values.
func shareALabel(services []Service) bool {
	if len(services) == 0 {
		return false
	}
	for key := range services[0].labels {
		lacksIt := func(s Service) bool {
			_, has := s.labels[key]
			return !has
		}
		if !slices.ContainsFunc(services, lacksIt) {
			return true
		}
	}
	return false
}

// leaveOpen marks the object that was read since before, which is a file's last.
func (o *Objects) leaveOpen(before position) {
	for i := before.services; i < len(o.Services); i++ {
		o.Services[i].item.Gap = cmp.Or(o.Services[i].item.Gap, listing.OpenEnded)
	}
	for i := before.slices; i < len(o.EndpointSlices); i++ {
		o.EndpointSlices[i].item.Gap = cmp.Or(o.EndpointSlices[i].item.Gap, listing.OpenEnded)
	}
}
