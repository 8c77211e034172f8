package tarantool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// maxKeys bounds the keys that one finding follows and lists.
const maxKeys = 100_000

type spaceKey struct {
	space uint32
	key   wal.Key
}

// compareKeys puts numbers in their order, since their canonical form grows with them.
func compareKeys(a, b spaceKey) int {
	return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.key, b.key))
}

// keySet is the keys that some rows write.
type keySet struct {
	keys    map[spaceKey]bool
	guessed bool     // a primary key is unknown, or rows are lacking
	cut     bool     // there are more than maxKeys
	defines bool     // a row changes the schema or the users
	emptied []uint32 // spaces whose keys have all been added
}

func (k *keySet) add(key spaceKey) {
	if k.keys == nil {
		k.keys = map[spaceKey]bool{}
	}
	if len(k.keys) < maxKeys {
		k.keys[key] = true
	} else if !k.keys[key] {
		k.cut = true
	}
}

func (k *keySet) sorted() []spaceKey { return slices.SortedFunc(maps.Keys(k.keys), compareKeys) }

// collectKeys adds the keys that a history's rows within a span write. A
// truncation or a drop writes all keys of its space.
func (s *replicaSet) collectKeys(into *keySet, h *wal.History, rows wal.Span) {
	rows.To = min(rows.To, h.End[rows.Origin])
	for c := range h.RowsIn(s.input, rows) {
		if s.collectKey(into, c.Row); into.cut {
			return
		}
	}
	into.guessed = into.guessed || !h.Holds(rows)
}

func (s *replicaSet) collectKey(into *keySet, row *timeline.Row) {
	if row.Local || row.Space == 0 || row.Type == timeline.Nop {
		return
	}
	if space, _, empties := wal.Empties(row); empties && !slices.Contains(into.emptied, space) {
		into.emptied = append(into.emptied, space)
		for _, h := range s.Histories {
			s.collectTuples(into, h, func(id uint32) bool { return id == space })
		}
	}
	if wal.IsSystem(row.Space) {
		into.defines = into.defines || wal.Defines(row.Space) || row.Space == wal.UserSpace || row.Space == wal.PrivSpace
		return
	}
	key, exact := s.schema.KeyOf(row)
	if into.guessed = into.guessed || !exact; key != "" {
		into.add(spaceKey{row.Space, key})
	}
}

// collectTuples adds the keys that some user spaces have held since the last snapshot that all histories reach.
func (s *replicaSet) collectTuples(into *keySet, h *wal.History, wanted func(space uint32) bool) {
	replay := s.NewReplay(s.input, h.Since(h.Base(s.floor())), wal.Options{
		EverySnapshot: true, Spaces: func(space *wal.Space) bool { return wanted(space.ID) && !space.Local },
	})
	for change := replay.Next(); change != nil && !into.cut; change = replay.Next() {
		if row := change.Row; row != nil && len(row.Tuple) > 0 && !wal.IsSystem(row.Space) && wanted(row.Space) {
			into.add(spaceKey{row.Space, change.Key()})
			into.guessed = into.guessed || !change.Space.InSnapshots()
		}
	}
	into.guessed = into.guessed || !replay.Whole()
}

func (k *keySet) addAll(other *keySet) {
	for _, key := range other.sorted() {
		k.add(key)
	}
	k.guessed, k.cut = k.guessed || other.guessed, k.cut || other.cut
}

// differingKey is a key under which nodes hold different tuples, or may.
type differingKey struct {
	Space   string               `json:"space" redact:"space"`
	SpaceID uint32               `json:"space_id"`
	Key     wal.Key              `json:"key" redact:"data"`
	Tuples  map[string]wal.Value `json:"tuples" redact:"data"` // by node; null is no tuple
}

// keyFacts is the part of a finding's facts that lists keys. It is left out if no xlog shows them.
type keyFacts struct {
	DifferingKeys []differingKey `json:"differing_keys,omitzero"`
	KeysExact     *bool          `json:"keys_exact,omitempty"`
	KeysCut       bool           `json:"keys_truncated,omitempty"`
}

func (f keyFacts) exact() bool { return f.DifferingKeys != nil && f.KeysExact == nil }

// comparison narrows the keys at risk down to those that differ.
type comparison struct {
	set       *replicaSet
	atRisk    keySet
	differing map[spaceKey]differingKey
	unsure    bool
}

// compare replays the keys at risk on two histories.
func (c *comparison) compare(a, b *wal.History, limit timeline.VClock) {
	keys := c.atRisk.sorted()
	onA, onB := c.set.statesAt(a, b, keys, limit)
	for _, key := range keys {
		if x, y := onA[key], onB[key]; !x.Known || !y.Known || !wal.Equal(x.Tuple, y.Tuple) {
			c.record(key, a, x)
			c.record(key, b, y)
		}
	}
}

func (c *comparison) record(key spaceKey, h *wal.History, state *keyState) {
	if c.differing == nil {
		c.differing = map[spaceKey]differingKey{}
	}
	if _, ok := c.differing[key]; !ok {
		c.differing[key] = differingKey{c.set.schema.Name(key.space), key.space, key.key, map[string]wal.Value{}}
	}
	if state.Known {
		c.differing[key].Tuples[h.Name()] = c.set.schema.Space(key.space).MaskedTuple(state.Tuple)
	} else {
		c.unsure = true
	}
}

// listAll takes the keys at risk as they are, for want of a second history.
func (c *comparison) listAll(h *wal.History) {
	for key := range c.atRisk.keys {
		c.record(key, h, new(keyState))
	}
}

func (c *comparison) facts() keyFacts {
	facts := keyFacts{DifferingKeys: []differingKey{}, KeysCut: c.atRisk.cut}
	for _, key := range slices.SortedFunc(maps.Keys(c.differing), compareKeys) {
		facts.DifferingKeys = append(facts.DifferingKeys, c.differing[key])
	}
	if c.unsure || c.atRisk.guessed || c.atRisk.cut {
		facts.KeysExact = new(false)
	}
	return facts
}

// summary is a sentence on how many keys differ, and in which spaces.
func (f keyFacts) summary() string {
	var spaces []string
	for _, key := range f.DifferingKeys {
		if !slices.Contains(spaces, key.Space) {
			spaces = append(spaces, key.Space)
		}
	}
	count := len(f.DifferingKeys)
	keys := fmt.Sprintf("%s in %s %s", phrase.Count(count, "key"), phrase.Agree(len(spaces), "space", "spaces"), phrase.Some(spaces, 4))
	switch {
	case f.exact() && count == 0:
		return "No key differs at the end of the xlogs."
	case count == 0:
		return "The input lacks the xlogs that would name the keys."
	case f.exact():
		return fmt.Sprintf("%s %s.", keys, phrase.Agree(count, "differs", "differ"))
	case f.KeysCut:
		return fmt.Sprintf("At least %s differ; only the first %d keys written were followed.", keys, maxKeys)
	}
	return fmt.Sprintf("%s %s at risk; the input does not allow an exact list.", keys, phrase.Agree(count, "is", "are"))
}

// examples returns a few keys to show, from each space in turn.
func (f keyFacts) examples() (shown []string) {
	const perSpace, most = 2, 6
	taken := map[uint32]int{}
	for _, key := range f.DifferingKeys {
		if taken[key.SpaceID]++; taken[key.SpaceID] <= perSpace && len(shown) < most {
			shown = append(shown, key.Space+" "+key.Key.String())
		}
	}
	return shown
}
