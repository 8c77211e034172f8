package opensearch

// groupBy sorts items into lists with one key each, in order of appearance.
func groupBy[List ~[]T, T any, Key comparable](items List, keyOf func(T) Key) (groups []List) {
	positions := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := positions[key]; !seen {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], item)
	}
	return groups
}
