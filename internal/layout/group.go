package layout

// GroupBy keeps the order in which each key first appears.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i = len(groups)
			index[k], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// distinct lists the items' values once each, in order, without the empty one.
func distinct[T any](items []T, values func(T) []string) (list []string) {
	seen := map[string]bool{"": true}
	for _, item := range items {
		for _, value := range values(item) {
			if !seen[value] {
				seen[value], list = true, append(list, value)
			}
		}
	}
	return list
}
