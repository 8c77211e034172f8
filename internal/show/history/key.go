package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Key tells the life of one primary key of a Tarantool space: the rows that
// wrote it on each node, and what each node holds in the end.
func Key(in detectors.Input, space, key string) ([]Entry, error) {
	nodes := in.Nodes(timeline.Tarantool)
	var copies []*keyOnNode
	known := map[string]bool{}
	for _, set := range wal.Sets(nodes) {
		final, files := set.Schema(in), []*timeline.WALFile{}
		for _, node := range set.Nodes {
			files = append(files, node.WAL...)
		}
		for _, name := range wal.UserSpaces(files, final) {
			known[name] = true
		}
		id, ok := final.ID(space)
		if !ok || final.Space(id) == nil && !known[space] {
			continue
		}
		parsed, err := wal.ParseKey(key, final.Space(id).Primary())
		if err != nil {
			return nil, fmt.Errorf("space %s: %w", space, err)
		}
		for _, h := range set.Histories {
			onNode := &keyOnNode{history: h, node: h.Node, space: final.Name(id), spaceID: id, guessed: final.Space(id).Primary() == nil}
			onNode.replay(in, set, parsed)
			copies = append(copies, onNode)
		}
	}
	switch {
	case len(copies) > 0:
	case len(known) == 0:
		return nil, errors.New("the input has no rows of a Tarantool space; collect the xlogs and snapshots")
	default:
		return nil, fmt.Errorf("no space %q; the input has %s", space, phrase.Some(slices.Sorted(maps.Keys(known)), 20))
	}
	entries := interleave(copies)
	if len(entries) == 0 {
		return nil, fmt.Errorf("no row in the input has the key %s in space %s", plain.Quoted(key), space)
	}
	for _, onNode := range copies {
		entries = append(entries, onNode.ending())
	}
	return entries, nil
}

// keyOnNode is what one node's files say about the key.
type keyOnNode struct {
	history *wal.History
	node    *timeline.Node
	space   string
	spaceID uint32
	schema  *wal.Schema // of the replay, as far as it has come
	guessed bool        // the primary index is unknown
	steps   []keyStep
	end     wal.State
	last    timeline.Place // the last row about the key, else the node's last file
}

type keyStep struct {
	Entry
	row wal.RowID // zero in a snapshot
}

func (l *keyOnNode) replay(in detectors.Input, set *wal.Set, key wal.Key) {
	files := l.history.Files()
	l.last = timeline.Place{Source: files[len(files)-1].Source, Node: l.node}
	var filter wal.KeyFilter
	filter.Add(wal.EverySpace, []byte(key))
	replay := set.NewReplay(in, l.history, wal.Options{
		Rows:   filter.Rows,
		Spaces: func(space *wal.Space) bool { return space.Name == l.space || space.ID == l.spaceID },
		Track:  func(_ *wal.Space, primary wal.Key) bool { return primary == key },
	})
	for c := range replay.Changes() {
		l.schema = replay.Schema
		step := keyStep{Entry: Entry{At: c.Place()}}
		switch {
		case c.Kind == wal.Emptied:
			// It matters only once the key has been seen.
			if len(l.steps) == 0 || c.Space == nil || c.Space.Name != l.space {
				continue
			}
		case c.Row == nil || c.Kind == wal.Passed || wal.Key(c.KeyBytes()) != key || replay.Schema.Name(c.Row.Space) != l.space:
			continue
		}
		if step.What = "its snapshot holds " + l.tuple(c.After); c.Kind != wal.Loaded {
			step.row = wal.IDOf(c.Row)
			step.What = l.author(c.Row, set.Nodes) + wal.Describe(c.Row, replay.Schema) + l.outcome(c)
		}
		if c.Kind <= wal.Emptied {
			l.end = c.After
		}
		l.steps, l.last = append(l.steps, step), step.At
	}
	if id, ok := replay.Schema.ID(l.space); ok && !l.guessed {
		l.end = replay.State(id, key)
	}
}

func (l *keyOnNode) author(row *timeline.Row, nodes []*timeline.Node) string {
	if row.Origin == 0 || row.Origin == l.node.ReplicaID {
		return "wrote "
	}
	if author := wal.Author(row.Origin, l.node, nodes); author != nil {
		return "from " + author.Name + ": "
	}
	return ""
}

func (l *keyOnNode) outcome(c *wal.Change) string {
	switch {
	case c.Kind == wal.Undone:
		return ", which was rolled back"
	case c.Kind == wal.Pending:
		return ", which still waits for its quorum"
	case c.Kind == wal.Emptied:
		return ", which empties the space"
	case len(c.Row.Ops) > 0 && c.After.Known:
		return " → " + l.tuple(c.After)
	}
	return ""
}

func (l *keyOnNode) tuple(state wal.State) string {
	if state.Tuple == nil {
		return "no tuple"
	}
	return l.schema.Named(l.space).MaskedTuple(state.Tuple).Short()
}

func (l *keyOnNode) ending() Entry {
	entry := Entry{At: l.last, What: "in the end it holds " + l.tuple(l.end)}
	if entry.At.Time = 0; !l.end.Known {
		entry.What = "what it holds in the end cannot be told from its files"
	}
	if l.history.Superseded {
		entry.What += ", by an earlier copy of its files"
	}
	if l.guessed {
		entry.What += "; the input lacks the space's index, so the first field was taken for its key"
	}
	return entry
}

// interleave merges the nodes' steps by time. It keeps each node's own order,
// and puts a row at its author before its copies, whatever the clocks say.
func interleave(copies []*keyOnNode) (entries []Entry) {
	type authored struct {
		cluster string
		row     wal.RowID
	}
	pending := map[authored]*keyOnNode{}
	for _, onNode := range copies {
		for _, step := range onNode.steps {
			if step.row.Origin != 0 && step.row.Origin == onNode.node.ReplicaID {
				pending[authored{onNode.node.Cluster, step.row}] = onNode
			}
		}
	}
	waits := func(onNode *keyOnNode) bool {
		author := pending[authored{onNode.node.Cluster, onNode.steps[0].row}]
		return author != nil && author != onNode
	}
	for {
		var next *keyOnNode
		for _, onNode := range copies {
			if len(onNode.steps) > 0 && (next == nil || waits(next) && !waits(onNode) ||
				waits(next) == waits(onNode) && onNode.steps[0].At.Time < next.steps[0].At.Time) {
				next = onNode
			}
		}
		if next == nil {
			return entries
		}
		if !waits(next) {
			delete(pending, authored{next.node.Cluster, next.steps[0].row})
		}
		entries, next.steps = append(entries, next.steps[0].Entry), next.steps[1:]
	}
}
