package openflow

import "slices"

// MaxWays bounds how many combinations of tied flows are worth trying.
const MaxWays = 64

// A Way picks a flow at each tie that a walk meets, in order: 0 for the one
// found first, and from 1 for its rivals. The zero value always picks the first.
type Way []int

func (w *Walk) breakTie(first *Flow, rivals []*Flow) *Flow {
	tie := len(w.ties)
	w.ties = append(w.ties, len(rivals))
	if tie >= len(w.route.Way) || w.route.Way[tie] == 0 {
		return first
	}
	return rivals[min(w.route.Way[tie], len(rivals))-1]
}

// NextWay returns the way to try after w's. Starting from the zero Way, it
// goes through every combination once, and then reports false.
func (w *Walk) NextWay() (Way, bool) {
	if len(w.ties) == 0 {
		return nil, false
	}
	way := make(Way, len(w.ties))
	copy(way, w.route.Way)
	for tie, rivals := range slices.Backward(w.ties) {
		if way[tie] < rivals {
			way[tie]++
			return way[:tie+1], true
		}
	}
	return nil, false
}
