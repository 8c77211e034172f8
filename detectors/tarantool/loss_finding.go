package tarantool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
	"github.com/replforensics/replforensics/timeline/wal"
)

type lossFacts struct {
	Outcome      outcome            `json:"outcome,omitempty"`
	Node         string             `json:"node"`
	InstanceUUID string             `json:"instance_uuid,omitempty"`
	ReplicaID    timeline.ReplicaID `json:"replica_id"`
	LostFrom     timeline.LSN       `json:"lost_lsn_from"`
	LostTo       timeline.LSN       `json:"lost_lsn_to"`
	LostRows     timeline.LSN       `json:"lost_rows"`
	Witnesses    []string           `json:"witnesses"`
	ReusedFrom   timeline.LSN       `json:"reused_lsn_from,omitempty"`
	ReusedTo     timeline.LSN       `json:"reused_lsn_to,omitempty"`
	MissingFrom  timeline.LSN       `json:"missing_lsn_from,omitempty"` // only beside a reused or a recovered part
	MissingTo    timeline.LSN       `json:"missing_lsn_to,omitempty"`
	IDReused     bool               `json:"replica_id_reused,omitempty"`
	keyFacts
}

// finalKeys falls back on the snapshots where the xlogs do not give the keys.
func (l *loss) finalKeys() keyFacts {
	if v := l.set.verdict(); !l.keys.exact() && anyProven(v.differencesOf[l]) {
		return v.keyFacts(v.differencesOf[l], false)
	}
	return l.keys
}

func (l *loss) facts() lossFacts {
	facts := lossFacts{
		Outcome: l.outcome, Node: l.author.Name, InstanceUUID: l.author.ID, ReplicaID: l.Origin,
		LostFrom: l.From, LostTo: l.To, LostRows: l.Rows(), Witnesses: l.witnesses(), IDReused: l.predecessor() != nil, keyFacts: l.finalKeys(),
	}
	if l.outcome == diverged {
		facts.ReusedFrom, facts.ReusedTo = l.reused().From, l.reused().To
	}
	if absent := l.absent(); absent.Rows() > 0 && absent != l.Span && (l.outcome == diverged || l.outcome == missing) {
		facts.MissingFrom, facts.MissingTo = absent.From, absent.To
	}
	return facts
}

func (l *loss) witnesses() (names []string) {
	for _, c := range l.clues {
		if c.holder != nil {
			names = append(names, c.holder.Name())
		} else {
			names = append(names, c.witness.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// predecessor returns the node whose replica id the author took over in the middle of the lost rows.
func (l *loss) predecessor() *wal.History {
	authors := l.set.authors[l.Origin]
	at := slices.IndexFunc(authors, func(h *wal.History) bool { return h.Node == l.author })
	if at > 0 && authors[at-1].End[l.Origin] >= l.From {
		return authors[at-1]
	}
	return nil
}

func (l *loss) finding() detectors.Finding {
	nodes := []*timeline.Node{l.author}
	for _, c := range l.clues {
		nodes = append(nodes, c.witness)
	}
	f := detectors.Finding{
		ID:       l.findingID(),
		Verdict:  verdictOf(l.proven() && (l.outcome != "" || l.set.verdict().isHarm(l))),
		Severity: detectors.DataLoss,
		Data:     l.finalKeys().examples(),
		Versions: l.versionAdvice(),
		Nodes:    l.set.known(nodes...),
		Facts:    l.facts(),
		Steps:    l.steps(),
		Caveats:  l.caveats(),
		More:     l.set.nextCommand(l.findingID()),
		States:   l.states(),
		Picture:  l.picture(),
	}
	l.describe(&f)
	if f.Verdict == detectors.Suspected {
		f.ToConfirm = []string{fmt.Sprintf("The xlogs, snapshots and text logs of %s and of %s.", l.author.Name, phrase.List(l.witnesses()))}
	}
	if len(l.holders) > 0 && !f.Repaired {
		holder := l.holders[0]
		f.Writes = []detectors.Writes{writesOf(holder.rows, holder.Node, "lost")}
		if l.outcome == diverged {
			f.Writes = append(f.Writes, writesOf(l.reused(), l.author, "reused"))
		}
	}
	return f
}

func (l *loss) describe(f *detectors.Finding) {
	author, witnesses, v := l.author.Name, phrase.List(l.witnesses()), l.set.verdict()
	rows, lost, hold := phrase.Count(l.Rows(), "row"), "lost", "hold"
	if !l.proven() {
		lost, hold = "may have lost", "may hold"
	}
	where := fmt.Sprintf("Replica id %d, %v.", l.Origin, l.Span)
	prevent := "To prevent it, set wal_mode=fsync, or keep a crashed master read-only until it has synced with every peer."
	switch over := l.proven() && l.outcome != "" && !v.isHarm(l); {
	case l.outcome == healed:
		f.Severity, f.Repaired = detectors.Harmless, true
		f.Title = fmt.Sprintf("%s %s %s of its own and got %s back from %s", author, lost, rows, phrase.Agree(l.Rows(), "it", "them"), witnesses)
		f.Impact = where + " These rows are intact. Had the node taken a write before it synced, it would have diverged."
		f.Actions = []string{"No repair is needed. Find out why the end of the xlog was lost.", prevent}
	case v.isHarm(l) && l.abandoned():
		f.Title = fmt.Sprintf("%s lost %s of its own, and %s %s rebuilt without them", author, rows, witnesses, phrase.Agree(len(l.witnesses()), "was", "were"))
		f.Impact = where + " It had written nothing in between, so no node has them any more. No file in the input names the keys."
		f.Cautions = []string{"Do not delete any old data folder, backup or xlog archive of the replica set."}
		f.Actions = []string{
			fmt.Sprintf("Look for a copy of the old data folder of %s, and analyze it together with these files.", witnesses),
			"If there is none, take these writes from the application's own records.", prevent,
		}
	case over && v.comparedAfter(l) && (l.absent().Rows() == 0 || l.witnessesGone()):
		if f.Repaired = true; len(v.mendedOf[l]) == 0 {
			f.Severity = detectors.Harmless
		}
		f.Title = fmt.Sprintf("%s had lost %s of its own that %s had received", author, rows, witnesses)
		f.Impact, f.Actions = where+" Later writes have made their keys equal.", []string{"No repair is needed.", prevent}
	case over && (l.witnessesGone() || l.set.replaced(l.author)):
		f.Repaired = true
		f.Title = fmt.Sprintf("%s had lost %s of its own that %s had received", author, rows, witnesses)
		f.Impact = where + " One side has given way to a new instance since. No file shows whether the rows that only it held were carried over."
		f.Actions = []string{"If its old data folder was kept, analyze it together with these files.", prevent}
	case l.outcome == diverged:
		f.Title = fmt.Sprintf("%s %s different rows under the same %s", phrase.List(append([]string{author}, l.witnesses()...)), hold, phrase.Count(l.reused().Rows(), "LSN"))
		f.Impact = fmt.Sprintf("%s %s %s (replica id %d, %v) and gave %v to new writes. %s Replication skips rows by LSN, so it will not repair this.",
			author, lost, rows, l.Origin, l.Span, l.reused(), l.finalKeys().summary())
		f.Cautions = []string{"Do not rebuild either node before you have copied both data folders: each has rows that the other lacks."}
		f.Actions = []string{
			fmt.Sprintf("Stop writes to %s and to the keys that differ.", author),
			"Compare both versions of the rows, and write the right tuple for each key.",
			"Rebootstrap the other nodes from the one that you repaired.",
			prevent,
		}
	case l.outcome == missing:
		f.Title = fmt.Sprintf("%s %s %s of its own that %s still %s", author, lost, phrase.Count(l.absent().Rows(), "row"),
			witnesses, phrase.Agree(len(l.witnesses()), "holds", "hold"))
		f.Impact = fmt.Sprintf("%s %s The next write on %s reuses LSN %d, and its peers will skip it.", where, l.finalKeys().summary(), author, l.absent().From)
		f.Cautions = []string{fmt.Sprintf("Do not write to %s: set box.cfg{read_only = true} on it now.", author)}
		f.Actions = []string{
			fmt.Sprintf("Copy the data folder of %s, which may have the only copy of these rows.", witnesses),
			fmt.Sprintf("Restart %s with its peers in its replication option, while all are up and the quorum asks for all of them. "+
				"If its own LSN does not reach %d, rebootstrap it from one of them.", author, l.To),
			prevent,
		}
	default:
		f.Title = fmt.Sprintf("%s %s %s of its own that %s had received", author, lost, rows, witnesses)
		f.Impact = where + " The input does not show whether it got them back or gave their LSNs to new writes."
		if v.isHarm(l) {
			f.Impact = where + " Their xlogs are gone, and the tuples of the nodes differ."
		}
		f.Cautions = []string{"Do not rebuild any node before you have copied the data folders."}
		f.Actions = []string{fmt.Sprintf("Keep %s read-only until its xlogs have been compared with those of %s.", author, witnesses)}
	}
}

// logged returns the clue from a log that shows the most, or an empty one.
func (l *loss) logged() clue {
	best := clue{logged: &loggedLoss{}}
	for _, c := range l.clues {
		if c.logged != nil && (best.witness == nil || c.proven && (!best.proven || c.To > best.To)) {
			best = c
		}
	}
	return best
}

func (l *loss) steps() []detectors.Step {
	var a argument
	own, logged, author := l.set.HistoryOf(l.author), l.logged(), l.author.Name
	var held, restarted int
	if len(l.holders) > 0 {
		holder, old := l.holders[0], l.replaced[0]
		if old.Row == nil {
			old = holder.FindOne(l.set.input, wal.RowID{Origin: l.Origin, LSN: l.From})
		} else if h := l.set.HistoryOf(old.At.Node); h != nil && old.At.Node != holder.Node {
			holder = l.holders[max(0, slices.IndexFunc(l.holders, func(other holding) bool { return other.History == h }))]
		}
		held = a.cite(old.At, "%s received %v of %s", holder.Name(), holder.rows, author)
	}
	if at := slices.IndexFunc(l.clues, func(c clue) bool { return c.holder != nil }); held == 0 && at >= 0 {
		held = a.citeEnd(l.clues[at].holder)
	}
	if restarted = a.cite(logged.logged.restart, "%s restarted with its own rows only up to LSN %d", author, logged.From-1); restarted == 0 && own != nil && !l.copiedBefore() {
		restarted = l.citeFiles(&a, own)
	}
	var reused int
	if row := l.replaced[1]; row.Row != nil {
		reused = a.link(a.cite(row.At, "%s wrote another row as LSN %d", author, row.LSN), held, restarted)
	}
	if line := logged.logged; line.byWitness {
		a.link(a.cite(line.seen, "%s held up to LSN %d when %s was at %d", logged.witness.Name, logged.To, author, line.has), held)
	} else if line.seen.Known() {
		seen := a.link(a.cite(line.seen, "%s met %s, which held its rows up to LSN %d", author, logged.witness.Name, logged.To), held, restarted)
		a.link(a.cite(line.waiting, "%s stayed read-only to wait for its own rows", author), seen)
		if reused == 0 && l.outcome == diverged {
			a.link(a.cite(line.wrote, "%s had by then written up to LSN %d by itself", author, line.has), restarted)
		} else if l.outcome == healed {
			a.link(a.cite(line.synced, "%s caught up before it became writable", author), seen)
		}
	}
	if own != nil {
		l.citeOwnRows(&a, own, held, restarted)
	}
	return a
}

// citeFiles shows where the author's files stood after the loss.
func (l *loss) citeFiles(a *argument, own *wal.History) int {
	if file := own.FileWith(wal.RowID{Origin: l.Origin, LSN: l.From}); file != nil {
		return a.citeHeader(own, file, "%s opened a new xlog with its own rows only up to LSN %d", l.author.Name, file.Start[l.Origin])
	}
	last := own.FindOne(l.set.input, wal.RowID{Origin: l.Origin, LSN: l.From - 1})
	if last.Row == nil {
		return a.citeEnd(own)
	}
	return a.cite(last.At, "the own rows of %s end at LSN %d", l.author.Name, l.From-1)
}

func (l *loss) citeOwnRows(a *argument, own *wal.History, because ...int) {
	if l.outcome == healed {
		again := own.FindOne(l.set.input, wal.RowID{Origin: l.Origin, LSN: l.From})
		a.link(a.cite(again.At, "%s wrote the same rows again after its restart", l.author.Name), because...)
	}
	if at := slices.IndexFunc(l.clues, func(c clue) bool { return c.proof != wal.RowID{} }); at >= 0 {
		c := l.clues[at]
		a.link(a.cite(own.FindOne(l.set.input, c.proof).At, "%s holds a row that %s wrote after those, so its files are not an earlier copy",
			l.author.Name, c.witness.Name), because...)
	}
}

func (l *loss) caveats() (caveats []string) {
	if before := l.predecessor(); before != nil {
		caveats = append(caveats, fmt.Sprintf("%s took over replica id %d from %s, which had written the lost rows.", l.author.Name, l.Origin, before.Name()))
	}
	if l.copiedBefore() {
		caveats = append(caveats, fmt.Sprintf("The files of %s end before %s received these rows. If they were copied before the loss, "+
			"the sides are the other way round: they hold the lost rows, and the loss may reach further.", l.author.Name, phrase.List(l.witnesses())))
	}
	var clocks clue
	for _, c := range l.clues {
		if c.proven && c.clockMargin == 0 {
			return caveats
		}
		if c.clockMargin > clocks.clockMargin {
			clocks = c
		}
	}
	if clocks.witness == nil {
		return append(caveats, "A busy master that writes while it subscribes gives the same line, and so does a log with a part missing.")
	}
	return append(caveats, fmt.Sprintf("This rests on two clocks: %s wrote these rows up to %v before %s, allowing for their usual offset.",
		clocks.holder.Name(), clocks.clockMargin.Round(time.Millisecond), l.author.Name))
}

func (l *loss) states() []detectors.State {
	since := cmp.Or(l.logged().logged.restart.Time, l.replaced[1].At.Time)
	states := around(l.set.masterStates(), since)
	if since.Known() && (l.outcome == diverged || l.outcome == missing) {
		for i := range states {
			if states[i].Node == l.author.Name {
				states[i].To = min(states[i].To, since)
			}
		}
		states = slices.DeleteFunc(states, func(state detectors.State) bool { return state.To < state.From })
		states = append(states, detectors.State{Node: l.author.Name, Label: "master without its lost rows", From: since, Faulty: true})
	}
	return states
}

func (l *loss) picture() *detectors.Picture {
	own := detectors.PictureRow{Label: l.author.Name, Bands: leadUp(l.Span)}
	caption := fmt.Sprintf("After LSN %d, %s lacks rows that it had written.", l.From-1, l.author.Name)
	switch l.outcome {
	case diverged:
		caption = fmt.Sprintf("The histories fork after LSN %d: the same LSNs name different rows.", l.From-1)
		own.Bands = slices.Concat(own.Bands, bandOf(l.reused(), detectors.Conflicting, "new rows"), bandOf(l.absent(), detectors.Missing, "missing"))
	case missing:
		own.Bands = slices.Concat(own.Bands, bandOf(l.reused(), detectors.Repaired, "fetched back"), bandOf(l.absent(), detectors.Missing, "missing"))
	case healed:
		caption = fmt.Sprintf("%s lost its rows after LSN %d and fetched them back.", l.author.Name, l.From-1)
		own.Bands = append(own.Bands, bandOf(l.Span, detectors.Repaired, "fetched back")...)
	default:
		own.Bands = append(own.Bands, bandOf(l.Span, detectors.AtRisk, "lost, outcome unknown")...)
	}
	condition := detectors.AtRisk
	if l.outcome == healed {
		condition = detectors.Intact
	}
	witnesses := detectors.PictureRow{Label: phrase.List(l.witnesses()), Bands: append(leadUp(l.Span), bandOf(l.Span, condition, "the original rows")...)}
	return forkPicture(l.author, caption, own, witnesses)
}

// since reports whether a version has a change that came with the given
// release of each series, and is in all later series.
func since(v version.Version, releases ...version.Version) bool {
	for _, release := range releases {
		if v[0] == release[0] && v[1] == release[1] {
			return v.AtLeast(release)
		}
	}
	return v.AtLeast(releases[len(releases)-1])
}

func fetchesOnlyAsOrphan(v version.Version) bool {
	return since(v, version.Version{2, 2, 3}, version.Version{2, 3, 2}, version.Version{2, 4, 1})
}

func (l *loss) versionAdvice() string {
	v, ok := version.Parse(l.author.Version)
	var advice string
	switch {
	case !ok:
		return ""
	case since(v, version.Version{3, 2, 2}, version.Version{3, 3, 3}, version.Version{3, 4, 1}):
		advice = "It waits for its own rows only if a peer that has them is reachable at its start."
	case v.AtLeast(version.Version{2, 11}):
		advice = "With the default bootstrap_strategy it becomes writable even if its peers are down."
	case fetchesOnlyAsOrphan(v):
		advice = "It asks for its own rows only while it is an orphan, so a lowered replication_connect_quorum opens the race."
	case since(v, version.Version{1, 9, 1}, version.Version{1, 10, 1}):
		advice = "It gets its own rows back when it subscribes, but a lowered replication_connect_quorum lets it write first."
	default:
		advice = "Before 1.9.1 a node never gets its own rows back."
	}
	return versionSeen(l.author) + " " + advice
}
