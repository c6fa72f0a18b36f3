package layout

import (
	"cmp"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
)

// neutronID matches the names that Neutron gives switches, routers and ports.
var neutronID = regexp.MustCompile(`\b(?:neutron-|provnet-|(?:cr-)?lrp-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)

// names has what people call those, by id.
type names map[string]string

// rename puts names in place of ids in all prose. Commands, flows and rows keep the ids, which they need.
func (d *Document) rename(n names) *Document {
	if len(n) == 0 {
		return d
	}
	d.Headline, d.Notes = n.text(d.Headline), n.texts(d.Notes)
	for i := range d.Entries {
		e := &d.Entries[i]
		e.Title, e.Fields = n.text(e.Title), n.fields(e.Fields)
	}
	d.Lead, d.Sections = hook.Each(d.Lead, n.section), hook.Each(d.Sections, n.section)
	for i := range d.Paths {
		p := &d.Paths[i]
		p.Title, p.Datapaths = n.text(p.Title), n.texts(p.Datapaths)
		p.Layers, p.Ways = n.fields(p.Layers), hook.Each(p.Ways, n.way)
	}
	if t := d.Traced; t != nil {
		t.Drawn = hook.Each(t.Drawn, n.drawing)
	}
	return d
}

func (n names) text(text string) string {
	return neutronID.ReplaceAllStringFunc(text, func(id string) string { return cmp.Or(n[id], id) })
}

// These return copies, since a document shares its slices with the report.

func (n names) texts(texts []string) []string { return hook.Each(texts, n.text) }

func (n names) section(s Section) Section {
	s.Lines, s.Summary = n.lines(s.Lines), n.texts(s.Summary)
	return s
}

func (n names) fields(fields []Field) []Field {
	return hook.Each(fields, func(f Field) Field {
		f.Lines = n.lines(f.Lines)
		return f
	})
}

func (n names) lines(lines []Line) []Line {
	return hook.Each(lines, func(l Line) Line {
		if !l.Code && !l.Verbatim {
			l.Text = n.text(l.Text)
		}
		l.List, l.On = n.texts(l.List), n.texts(l.On)
		l.Under = n.lines(l.Under)
		return l
	})
}

func (n names) way(w Way) Way {
	w.Client, w.Reason = n.text(w.Client), n.text(w.Reason)
	w.Request, w.Reply = hook.Each(w.Request, n.hop), hook.Each(w.Reply, n.hop)
	return w
}

func (n names) hop(h report.Hop) report.Hop {
	h.Name = n.text(h.Name)
	return h
}

func (n names) drawing(d Drawing) Drawing {
	for _, leg := range d.Legs {
		for i := range leg.Stretches {
			leg.Stretches[i].Hops = hook.Each(leg.Stretches[i].Hops, n.hop)
		}
	}
	d.Fields = n.fields(d.Fields)
	return d
}
