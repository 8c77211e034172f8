package phrase

import "slices"

// Grouping collects members under keys, in order of appearance.
type Grouping []Group

// Group is the distinct members that share a key.
type Group struct {
	Key     string
	Members []string

	has map[string]bool
}

// Add puts a member under a key.
func (g *Grouping) Add(key, member string) {
	at := slices.IndexFunc(*g, func(group Group) bool { return group.Key == key })
	if at < 0 {
		at, *g = len(*g), append(*g, Group{Key: key, has: map[string]bool{}})
	}
	if group := &(*g)[at]; !group.has[member] {
		group.Members, group.has[member] = append(group.Members, member), true
	}
}
