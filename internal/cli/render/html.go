package render

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"sync"

	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	styleSheet template.CSS
)

// A folded list shows its rest on a click.
type folded[T any] struct{ Shown, Rest []T }

func folder[T any](most int) func([]T) folded[T] {
	return func(items []T) folded[T] {
		shown, rest := layout.Fold(items, most, false)
		return folded[T]{shown, rest}
	}
}

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":      plaintext.Line,
		"foldLines": folder[layout.Line](layout.MostLines),
		"foldWays":  folder[layout.Way](layout.MostWays),
		"inline":    layout.Inline,
		"count":     plaintext.Count,
		"number":    func(index int) int { return index + 1 },
		"purpose":   func(name string) string { return purposes[name] },
	}).Parse(pageSource))
})

type page struct {
	*layout.Document
	Style template.CSS
	// Causes are the columns of Rows, and the first of the entries.
	Causes []layout.Entry
	Rows   []row
}

// A row has the nodes that are alike, so that 200 of them fit on one screen.
type row struct {
	layout.Node
	Names []string
	// Cells count the Services that each cause touches.
	Cells []cell
}

type cell struct {
	Tone  layout.Tone
	Count int
}

func writeHTML(w io.Writer, d *layout.Document) error {
	p := page{Document: d, Style: styleSheet}
	if d.Cluster {
		p.Causes = d.Entries[:min(len(d.Entries), layout.MostEntries)]
		p.Rows = rows(d.Nodes, p.Causes)
	}
	buffered := bufio.NewWriter(w)
	if err := pageTemplate().Execute(buffered, p); err != nil {
		return err
	}
	return buffered.Flush()
}

func rows(nodes []layout.Node, causes []layout.Entry) (rows []row) {
	cells := func(n layout.Node) (cells []cell) {
		for _, e := range causes {
			cells = append(cells, cell{e.Tone, e.Nodes[n.Name]})
		}
		return cells
	}
	for _, alike := range layout.GroupBy(nodes, func(n layout.Node) string { return fmt.Sprint(n.State, cells(n)) }) {
		r := row{Node: alike[0], Cells: cells(alike[0])}
		for _, n := range alike {
			r.Names = append(r.Names, n.Name)
		}
		rows = append(rows, r)
	}
	return rows
}
