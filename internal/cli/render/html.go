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
	//go:embed trace.html
	traceSource string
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
		"text":         plaintext.Line,
		"foldLines":    folder[layout.Line](layout.MostLines),
		"foldWays":     folder[layout.Way](layout.MostWays),
		"foldDrawings": folder[layout.Drawing](layout.MostWays),
		"inline":       layout.Inline,
		"count":        plaintext.Count,
		"number":       func(index int) int { return index + 1 },
	}).Parse(pageSource + traceSource))
})

type page struct {
	*layout.Document
	Style template.CSS
	// Causes are the columns of Rows, and the first of the entries.
	Causes []layout.Entry
	Rows   []row
}

// A row has the nodes that have the same causes, so that 200 of them fit on one screen.
type row struct {
	layout.Node
	Names []string
	// Cells count the Services that each cause touches.
	Cells []cell
}

type cell struct {
	Tone        layout.Tone
	Least, Most int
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
	likeness := func(n layout.Node) string {
		has := make([]bool, len(causes))
		for i, e := range causes {
			has[i] = e.Nodes[n.Name] > 0
		}
		return fmt.Sprint(n.State, has)
	}
	for _, alike := range layout.GroupBy(nodes, likeness) {
		r := row{Node: alike[0]}
		for _, n := range alike {
			r.Names = append(r.Names, n.Name)
		}
		for _, e := range causes {
			c := cell{Tone: e.Tone, Least: e.Nodes[r.Name]}
			for _, name := range r.Names {
				c.Least, c.Most = min(c.Least, e.Nodes[name]), max(c.Most, e.Nodes[name])
			}
			r.Cells = append(r.Cells, c)
		}
		rows = append(rows, r)
	}
	return rows
}
