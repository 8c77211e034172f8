package tarantool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

type rowFacts struct {
	Node      string             `json:"node"`
	ReplicaID timeline.ReplicaID `json:"replica_id"`
	LSN       timeline.LSN       `json:"lsn"`
}

type conflictFacts struct {
	Space string     `json:"space" redact:"space"`
	Key   wal.Key    `json:"key,omitempty" redact:"data"`
	Index string     `json:"index,omitempty" redact:"index"`
	Rows  []rowFacts `json:"rows"`
}

type writeConflictFacts struct {
	Outcome   string          `json:"outcome,omitempty"`
	Conflicts []conflictFacts `json:"conflicts"`
	StoppedOn []string        `json:"stopped_on,omitempty"`
	keyFacts
}

// maxLoggedConflicts bounds the stops that are looked up in the xlogs, each of which costs a seek.
const maxLoggedConflicts = 1000

const doubledBucketCaution = "Do not restart replication while a vshard bucket may be doubled: catching up deletes the stale copy with its new writes."

const oneWriterPerKey = "From now on write each key on one master only, or resolve conflicts in a before_replace trigger on every node."

func (s *replicaSet) rowFacts(id wal.RowID) rowFacts {
	return rowFacts{s.holderOf(id.Origin).Name, id.Origin, id.LSN}
}

func (s *replicaSet) conflictFacts(found []conflict) []conflictFacts {
	facts := []conflictFacts{}
	for _, c := range found {
		facts = append(facts, conflictFacts{Space: s.schema.Name(c.key.space), Key: c.key.key, Rows: []rowFacts{s.rowFacts(c.pair[0]), s.rowFacts(c.pair[1])}})
	}
	return facts
}

// conflictFinding fills in what the findings about overlaps have in common.
func (s *replicaSet) conflictFinding(outcome string, found []conflict) (detectors.Finding, writeConflictFacts) {
	keys := comparison{set: s, unsure: outcome == ""}
	var nodes, holders []*timeline.Node
	var writes []detectors.Writes
	for _, c := range found {
		for side, author := range c.authors {
			keys.record(c.key, c.holders[side], c.states[side])
			if !slices.Contains(holders, c.holders[side].Node) {
				holders = append(holders, c.holders[side].Node)
			}
			if !slices.Contains(nodes, author.Node) {
				nodes = append(nodes, author.Node)
			}
			writes = append(writes, writesOf(wal.Span{Origin: c.pair[side].Origin, From: c.pair[side].LSN, To: c.pair[side].LSN}, author.Node, "written on "+author.Node.Name))
		}
	}
	facts := writeConflictFacts{Outcome: outcome, Conflicts: s.conflictFacts(found), keyFacts: keys.facts()}
	var a argument
	s.citeConflict(&a, found[0])
	id := detectors.NewID(writeConflictID, s.key(), outcome, found[0].pair)
	return detectors.Finding{
		ID: id, Severity: detectors.Divergence, Data: facts.examples(), Versions: versionSeen(nodes...), Nodes: namesOf(append(nodes, holders...)),
		Facts: facts, Steps: a, More: []string{"xlog", "diff"}, States: latest(s.masterStates()), Picture: s.conflictPicture(found), Writes: writes,
	}, facts
}

// citeConflict shows both rows in both WALs, and returns the steps of the authors' own.
func (s *replicaSet) citeConflict(a *argument, c conflict) (wrote [2]int) {
	var rows [2]map[wal.RowID]wal.CitedRow
	for side, author := range c.authors {
		rows[side] = author.Find(s.input, c.pair[:]...)
		wrote[side] = a.cite(rows[side][c.pair[side]].At, "%s wrote the key as its LSN %d, without having LSN %d of %s",
			author.Name(), c.pair[side].LSN, c.pair[1-side].LSN, c.authors[1-side].Name())
	}
	if c.holders != c.authors {
		for _, holder := range c.holders {
			last := s.laterOf(holder, c.pair)
			a.link(a.cite(holder.FindOne(s.input, last).At, "%s applied the row of %s last", holder.Name(), s.holderOf(last.Origin).Name), wrote[:]...)
		}
		return wrote
	}
	for side, author := range c.authors {
		received, verb := rows[side][c.pair[1-side]], "applied"
		if received.Row != nil && received.Type == timeline.Nop {
			verb = "skipped"
		}
		a.link(a.cite(received.At, "%s then %s the row of %s", author.Name(), verb, c.authors[1-side].Name()), wrote[:]...)
	}
	return wrote
}

// laterOf returns the row of a pair that comes second in a history.
func (s *replicaSet) laterOf(h *wal.History, pair rowPair) wal.RowID {
	rows := h.Find(s.input, pair[:]...)
	if first, second := rows[pair[0]], rows[pair[1]]; first.Row != nil && (second.Row == nil || second.At.Before(first.At)) {
		return pair[0] // the other may be older than the xlogs
	}
	return pair[1]
}

func (s *replicaSet) conflictPicture(found []conflict) *detectors.Picture {
	const mostColumns = 12
	picture := &detectors.Picture{Shape: detectors.Grid, Axis: "concurrent writes", Caption: "Each master wrote these keys before it had the other's row."}
	for column, c := range found[:min(len(found), mostColumns)] {
		picture.Columns = append(picture.Columns, fmt.Sprintf("key %d, in %s", column+1, s.schema.Name(c.key.space)))
		for side, author := range c.authors {
			at := slices.IndexFunc(picture.Rows, func(row detectors.PictureRow) bool { return row.Label == author.Name() })
			if at < 0 {
				at, picture.Rows = len(picture.Rows), append(picture.Rows, detectors.PictureRow{Label: author.Name()})
			}
			band := detectors.Band{From: int64(column), To: int64(column) + 1, Condition: detectors.Conflicting, Label: fmt.Sprint("LSN ", c.pair[side].LSN)}
			picture.Rows[at].Bands = append(picture.Rows[at].Bands, band)
		}
	}
	return picture
}

func (s *replicaSet) divergedFinding(found, suspects []conflict) detectors.Finding {
	f, facts := s.conflictFinding("diverged", found)
	f.Verdict = detectors.Confirmed
	var authors []string
	for _, c := range found {
		authors = append(authors, c.authors[0].Node.Name, c.authors[1].Node.Name)
	}
	authors, result := phrase.Distinct(authors), " and now hold different tuples"
	if thirds := f.Nodes[len(authors):]; len(thirds) > 0 {
		result = ", and " + phrase.List(thirds) + " ended with other tuples"
	}
	f.Title = fmt.Sprintf("%s wrote the same %s at once%s", phrase.List(authors), phrase.Count(len(facts.DifferingKeys), "key"), result)
	f.Impact = facts.summary() + " Both rows were delivered, so replication sees nothing to repair."
	f.Cautions = []string{"Do not rebootstrap a node to make them equal: it may hold the only current copy of a write."}
	f.Actions = []string{
		"Choose the right tuple for each key, and replace it on one master while the others leave the key alone.",
		oneWriterPerKey,
	}
	if len(suspects) > 0 {
		f.Caveats = []string{fmt.Sprintf("The input does not show the outcome of concurrent writes to %s more.", phrase.Count(len(suspects), "key"))}
	}
	return f
}

func (s *replicaSet) suspectedConflictFinding(found []conflict) detectors.Finding {
	f, facts := s.conflictFinding("", found)
	f.Verdict = detectors.Suspected
	f.Title = fmt.Sprintf("%s wrote the same %s at once", phrase.List(f.Nodes), phrase.Count(len(facts.DifferingKeys), "key"))
	f.Impact = "The order of these writes matters, and the input does not show how both nodes came out. Replication may have stopped, or the tuples may differ."
	f.Cautions = []string{"Do not rebootstrap a master or set replication_skip_conflict yet."}
	f.Actions = []string{
		"Check box.info.replication for a stopped upstream, and compare these keys on all nodes.",
		oneWriterPerKey,
	}
	f.ToConfirm = []string{fmt.Sprintf("The text logs of %s, and a fresh copy of their xlogs and snapshots.", phrase.List(f.Nodes))}
	return f
}

func (s *replicaSet) stoppedFinding(stops []*stop, unanswered []conflict, losses []*loss) detectors.Finding {
	facts := writeConflictFacts{Outcome: "applier-stopped", Conflicts: s.conflictFacts(unanswered)}
	// Those that still hold come first, as the finding is worded after the first.
	stops = slices.Clone(stops)
	slices.SortStableFunc(stops, func(a, b *stop) int { return compareBools(a.resumed, b.resumed) })
	conflictOf := map[wal.RowID]*conflict{}
	for i, c := range slices.Backward(unanswered) {
		conflictOf[c.pair[0]], conflictOf[c.pair[1]] = &unanswered[i], &unanswered[i]
	}
	var stopped, involved []*timeline.Node
	var a argument
	wrote := map[wal.RowID]int{}
	for _, st := range stops {
		stopped, involved = append(stopped, st.node), append(involved, st.node, st.upstream)
		if c := conflictOf[st.rowID()]; c == nil && len(facts.Conflicts) < maxLoggedConflicts {
			facts.Conflicts = append(facts.Conflicts, s.loggedConflict(st))
		} else if c != nil && len(wrote) == 0 {
			steps := s.citeConflict(&a, *c)
			wrote[c.pair[0]], wrote[c.pair[1]] = steps[0], steps[1]
		}
	}
	for _, st := range stops[:min(len(stops), 3)] {
		rejected := a.link(a.cite(st.rowAt, "%s could not apply LSN %d of %s", st.node.Name, st.row.LSN, s.authorOfRejected(st).Name), wrote[st.rowID()])
		a.link(a.cite(st.at, "the applier of %s stopped on a duplicate key", st.node.Name), rejected)
	}
	facts.StoppedOn = namesOf(stopped)
	first := stops[0]
	id := detectors.NewID(writeConflictID, s.key(), facts.Outcome, slices.MinFunc(stops, byRejectedRow).rowID())
	f := detectors.Finding{
		ID: id, Verdict: detectors.Confirmed, Severity: detectors.Divergence,
		Title:    fmt.Sprintf("Replication to %s stopped on a duplicate key", phrase.List(facts.StoppedOn)),
		Versions: versionSeen(involved...), Nodes: s.known(involved...), Steps: a, More: s.nextCommand(id), States: latest(s.masterStates()),
	}
	f.Cautions, f.Actions = adviceOnConflict()
	if s.storesBuckets() {
		f.Cautions = append(f.Cautions, doubledBucketCaution)
	}
	facts.keyFacts, f.Writes = s.stuckRows(stops)
	node, author := first.node.Name, s.authorOfRejected(first).Name
	what := fmt.Sprintf("%s already held a unique key%s that came again from %s", node, inSpace(first.failure.Space), author)
	if len(wrote) > 0 {
		what = "Two nodes wrote the same unique key" + inSpace(first.failure.Space)
	}
	f.Impact = strings.TrimSpace(fmt.Sprintf("%s, and no later row of %s reaches %s. %s", what, author, node, facts.summary()))
	if first.resumed {
		f.Severity, f.Cautions = detectors.Degraded, nil
		f.Title = fmt.Sprintf("Replication to %s had stopped on a duplicate key", phrase.List(facts.StoppedOn))
		f.Impact = fmt.Sprintf("%s. %s has since got past the row; the input does not say which tuple it kept.", what, node)
		f.Actions = []string{"Compare the tuple on all nodes, and replace it on one master if they differ.", oneWriterPerKey}
	}
	if len(unanswered) > 0 {
		f.Picture = s.conflictPicture(unanswered)
	}
	if cause := s.lossBehind(stops, losses); cause != nil && !first.resumed {
		f.Follows = cause.findingID()
		why := fmt.Sprintf("It follows from the rows that %s lost: the key exists on one node only.", cause.author.Name)
		if cause.atRisk.keys == nil {
			why = fmt.Sprintf("It came after %s lost rows, which may have held that key.", cause.author.Name)
		}
		f.Impact = fmt.Sprintf("%s No later row of %s reaches %s. %s", why, s.authorOfRejected(first).Name, first.node.Name, facts.summary())
		f.Actions = []string{"Repair the lost rows first, and then restart replication: " + restartReplication}
	} else if gap, partial := first.node.Coverage().Hole(timeline.Period{}); partial && len(wrote) == 0 && !first.resumed {
		f.Caveats = append(f.Caveats, fmt.Sprintf("The input does not prove that two nodes wrote the key: %s. "+
			"If %s only reads, one row may have reached it twice, and restarting replication is enough.", gap, node))
	}
	f.Facts, f.Data = facts, facts.examples()
	return f
}

func adviceOnConflict() (cautions, actions []string) {
	cautions = []string{"Do not rebootstrap a master or set replication_skip_conflict before you have copied the xlogs: each node may have writes that the other lacks."}
	actions = []string{
		"Send all writes to one master, and copy the xlogs of both.",
		"On each stopped node, let the applier pass over the rejected rows: box.cfg{replication_skip_conflict = true} " + restartReplication,
		"Once the vclocks are equal, set that option back to false, and analyze fresh files: they name the keys that still differ.",
		"Replace each of those with its right tuple, on the master.",
		oneWriterPerKey,
	}
	return cautions, actions
}

func byRejectedRow(a, b *stop) int {
	return cmp.Or(cmp.Compare(a.row.Origin, b.row.Origin), cmp.Compare(a.row.LSN, b.row.LSN))
}

func inSpace(name string) string {
	if name == "" {
		return ""
	}
	return " in space " + name
}

func (s *replicaSet) authorOfRejected(st *stop) *timeline.Node {
	if author := s.holderOf(st.row.Origin); st.row.Origin != 0 && (s.has(author) || st.upstream.ID == "") {
		return author
	}
	return st.upstream
}

// rejectedKey returns the primary key of the row that stopped an applier, if its author's xlog has it.
func (s *replicaSet) rejectedKey(st *stop) (key spaceKey) {
	if row := s.HistoryOf(s.holderOf(st.row.Origin)).FindOne(s.input, st.rowID()); row.Row != nil {
		key.space = row.Space
		key.key, _ = s.schema.KeyOf(row.Row)
	}
	return key
}

// loggedConflict is a stop whose other row is unknown, as when it is on a secondary index.
func (s *replicaSet) loggedConflict(st *stop) conflictFacts {
	facts := conflictFacts{Space: st.failure.Space, Index: st.failure.Index, Key: s.rejectedKey(st).key, Rows: []rowFacts{}}
	if st.rowAt.Known() {
		facts.Rows = append(facts.Rows, rowFacts{s.authorOfRejected(st).Name, st.row.Origin, st.row.LSN})
	}
	return facts
}

// stuckRows compares each stopped node with the author of the rejected row, over all that either lacks of the other.
func (s *replicaSet) stuckRows(stops []*stop) (facts keyFacts, writes []detectors.Writes) {
	c := comparison{set: s}
	var pairs [][2]*wal.History
	compared := map[[2]*wal.History]bool{}
	for _, st := range stops {
		author, stopped := s.HistoryOf(s.authorOfRejected(st)), s.HistoryOf(st.node)
		if author == nil || stopped == nil {
			c.unsure = true
			continue
		}
		id := author.Node.ReplicaID
		stuck := wal.Span{Origin: id, From: stopped.End[id] + 1, To: author.End[id]}
		c.unsure = c.unsure || !stuck.Has(st.rowID())
		if compared[[2]*wal.History{author, stopped}] {
			continue
		}
		compared[[2]*wal.History{author, stopped}] = true
		if s.collectKeys(&c.atRisk, author, stuck); stuck.Rows() > 0 {
			writes = append(writes, writesOf(stuck, author.Node, "not on "+stopped.Name()))
		}
		if !compared[[2]*wal.History{stopped, author}] {
			pairs = append(pairs, [2]*wal.History{author, stopped})
		}
	}
	if len(pairs) == 0 {
		return keyFacts{}, nil
	}
	for _, pair := range pairs {
		c.compare(pair[0], pair[1], pair[0].End.Max(pair[1].End))
	}
	return c.facts(), writes
}

// lossBehind returns the lost tail that left the duplicate key on one node only, or nil.
func (s *replicaSet) lossBehind(stops []*stop, losses []*loss) *loss {
	stops = stops[:min(len(stops), maxLoggedConflicts)]
	var lastRejected timeline.VClock
	for _, st := range stops {
		lastRejected[st.row.Origin] = max(lastRejected[st.row.Origin], st.row.LSN)
	}
	keys := sync.OnceValue(func() (keys []spaceKey) {
		for _, st := range stops {
			keys = append(keys, s.rejectedKey(st))
		}
		return keys
	})
	for _, l := range losses {
		switch {
		case l.outcome == healed:
		case l.atRisk.keys == nil && lastRejected[l.Origin] > l.To,
			l.atRisk.keys != nil && slices.ContainsFunc(keys(), func(key spaceKey) bool { return l.atRisk.keys[key] }):
			return l
		}
	}
	return nil
}
