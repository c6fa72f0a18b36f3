package diff

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// suggest returns "; did you mean ...?" for a question that matched nothing.
func (c *comparison) suggest() string {
	const most, longestName = 3, 200
	asked := cmp.Or(c.in.Service, c.in.balancer)
	if asked == "" {
		asked = endpoint(c.in.VIP)
	}
	distance := map[string]int{}
	consider := func(name string) {
		if name == "" || name == asked || max(len(name), len(asked)) > longestName {
			return
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(asked), strings.ToLower(name)); d <= max(2, len(asked)/5) {
			distance[name] = d
		} else if strings.Contains(name, asked) {
			distance[name] = len(name)
		}
	}
	for lb, entries := range c.entries {
		consider(cmp.Or(lb.Service, lb.OctaviaID, lb.Name))
		if c.in.balancer != "" && !strings.Contains(lb.Service, asked) {
			consider(lb.Name)
		}
		for _, e := range entries {
			if e.Addr.IsValid() && c.in.VIP.IsValid() {
				consider(endpoint(e.Addr))
				consider(e.Addr.Addr().String())
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(distance), func(a, b string) int { return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b)) })
	if names = names[:min(most, len(names))]; len(names) == 0 {
		return ""
	}
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return "; did you mean " + strings.Join(names, " or ") + "?"
}
