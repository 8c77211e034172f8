package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/wal"
)

// distinct keeps the first of the differences under each key. They are sorted by key.
func distinct(differences []difference) []difference {
	return slices.CompactFunc(slices.Clone(differences), func(a, b difference) bool { return a.key == b.key })
}

// spelling returns a key as a tuple has it, which under a collation is not the canonical form.
func (v *verdict) spelling(d difference) wal.Value {
	if primary := v.set.schema.Space(d.key.space).Primary(); primary != nil {
		for _, state := range []wal.State{d.found, d.wanted, d.held} {
			if len(state.Tuple) > 0 {
				return primary.Extract(state.Tuple)
			}
		}
	}
	return wal.Value(d.key.key)
}

// keys names each key once, with what the copies hold.
func (v *verdict) keys(differences []difference) (keys []detectors.Key) {
	copyOf := func(node string, space uint32, state wal.State) []detectors.Copy {
		switch {
		case !state.Known:
			return nil
		case len(state.Tuple) == 0:
			return []detectors.Copy{{Node: node, Absent: true}}
		}
		return []detectors.Copy{{Node: node, Value: v.set.schema.Space(space).MaskedTuple(state.Tuple).Short()}}
	}
	for i, d := range differences {
		if i == 0 || differences[i-1].key != d.key {
			if len(keys) == detectors.MaxKeys {
				break
			}
			text, _ := v.spelling(d).MarshalJSON() // it gives every value some form
			keys = append(keys, detectors.Key{SpaceID: d.key.space, Space: v.set.schema.Name(d.key.space), Key: text, Copies: copyOf(v.servingName(d), d.key.space, d.found)})
		}
		key := &keys[len(keys)-1]
		key.Copies = append(key.Copies, copyOf(d.other.Name(), d.key.space, d.held)...)
	}
	return keys
}

func (v *verdict) servingName(d difference) string {
	if start, ok := d.cause.(*emptyFolder); ok {
		return start.node.Name
	}
	return v.own.Name()
}

// keyFacts lists differences in a finding.
func (v *verdict) keyFacts(differences []difference, incomplete bool) keyFacts {
	facts := keyFacts{DifferingKeys: []differingKey{}}
	for i, d := range differences {
		if i == 0 || differences[i-1].key != d.key {
			facts.DifferingKeys = append(facts.DifferingKeys, differingKey{v.set.schema.Name(d.key.space), d.key.space, wal.Key(v.spelling(d)), map[string]wal.Value{}})
		}
		tuples, space := facts.DifferingKeys[len(facts.DifferingKeys)-1].Tuples, v.set.schema.Space(d.key.space)
		if d.found.Known {
			tuples[v.servingName(d)] = space.MaskedTuple(d.found.Tuple)
		}
		if d.held.Known {
			tuples[d.other.Name()] = space.MaskedTuple(d.held.Tuple)
		}
		incomplete = incomplete || !d.proven
	}
	if incomplete {
		facts.KeysExact = new(false)
	}
	return facts
}

// restores says what to write under the keys that no lost row accounts for.
func (v *verdict) restores(differences []difference, status detectors.DataStatus) (restores []detectors.Restore) {
	for _, d := range distinct(differences) {
		r := detectors.Restore{
			Space: v.set.schema.Name(d.key.space), Key: v.spelling(d), Rows: []detectors.RestoredRow{{Node: d.other.Node.Name}},
			Found: detectors.Held{Known: d.found.Known, Tuple: d.found.Tuple}, Wanted: detectors.Held{Known: d.wanted.Known, Tuple: d.wanted.Tuple},
		}
		l, ofLoss := d.cause.(*loss)
		st, ofTail := d.cause.(*missingTail)
		_, ofStart := d.cause.(*emptyFolder)
		switch {
		case ofTail && st.atRisk.keys[d.key], ofLoss && l.lostKeys.keys[d.key] && status == detectors.Lost:
			continue
		case !d.proven:
			r.Reason = "the files do not show its tuple on both nodes"
		case status != detectors.Lost:
		case ofStart, ofTail, d.cause == lateRow{}, d.isDroppedBy(v.set.master()):
			r.Group = 1 // their transactions are unknown
		case ofLoss && !l.atRisk.keys[d.key], d.cause == nil, d.cause == concurrency{}:
			r.Reason = "the files do not show which node has the later write"
		default: // the copy that serves is right
			r.Wanted = r.Found
		}
		restores = append(restores, r)
	}
	return restores
}
