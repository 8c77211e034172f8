package tarantool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

const emptyStartID = "tarantool-empty-start"

var emptyStart = &detectors.Detector{
	ID:     emptyStartID,
	System: timeline.Tarantool,
	Run:    findEmptyStarts,
	Doc: detectors.Doc{
		Summary: "A master started on an empty folder, and serves as a new replica set without the data",
		Mechanism: "A node that finds no snapshot and has no upstream to join creates a new replica set, with new UUIDs, and accepts writes at its old address. " +
			"Its former replicas are not registered with that set, so it turns them away. They keep the only copy of the data.",
		Symptoms: "After a restart, a redeployment or a move of the pod, the master is empty: its spaces are gone or have no tuples. The volume was not mounted, " +
			"or work_dir, memtx_dir or wal_dir had changed. Its log says initializing an empty data directory, with a new instance uuid and cluster uuid. The replicas " +
			"still have the data, and retry for ever with ER_UNKNOWN_REPLICA, \"is not registered with replica set\", or with a replica set UUID mismatch.",
		Decision: "Confirmed when a node that took writes gives way to one that starts with no data, while a replica of the old one still has it as its upstream " +
			"or it was the last to be promoted, unless another node has taken over. A replica that is wiped and joins again is no finding.",
		Affected:   "All versions.",
		Fixed:      "A matter of operation.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not rebootstrap the replicas: they hold the only copy.",
		Workaround: "List the peers in the master's replication option too, so that on an empty folder it joins them instead of starting anew.",
		Verify:     "All nodes show the same cluster UUID in box.info, and every upstream is in follow.",
		Collect:    []detectors.Collection{collectLogs, collectWAL},
	},
}

// emptyFolder is a new, empty instance in the place of a replica set's master.
type emptyFolder struct {
	node    *timeline.Node
	started timeline.Place
	replica *timeline.Node        // of the old set
	link    *replication.Upstream // of that one to the node's address; nil if it has none
}

type emptyStartFacts struct {
	Node    string `json:"node" redact:"host"`
	Replica string `json:"replica" redact:"host"`
	keyFacts
}

func (e *emptyFolder) findingID() string { return detectors.NewID(emptyStartID, e.node.ID) }

// findEmptyFolder looks for a master that has given way to an instance of another replica set.
func (s *replicaSet) findEmptyFolder() *emptyFolder {
	for _, old := range s.Nodes {
		fresh := old.Successor
		if fresh == nil || fresh.Successor != nil || s.has(fresh) || s.EndingOf(old).ReadOnly {
			continue
		}
		e := &emptyFolder{node: fresh, started: s.foundedSet(fresh)}
		for _, replica := range s.present() {
			for _, u := range s.UpstreamsAtEnd(replica) {
				if (u.Peer == old || u.Instance == fresh.ID) && (e.link == nil || u.Failure.Cause == event.Stranger) {
					e.link, e.replica = u, replica
				}
			}
		}
		if !e.started.Known() || slices.ContainsFunc(s.present(), func(peer *timeline.Node) bool {
			return !s.EndingOf(peer).ReadOnly && s.lastActed(peer) > e.started.Time
		}) {
			continue
		}
		if e.link != nil && s.EndingOf(e.replica).Position[old.ReplicaID] > 0 {
			return e
		}
		if present := s.present(); len(present) > 0 && s.wasLastPromoted(old) {
			e.replica = cmp.Or(e.replica, present[0])
			return e
		}
	}
	return nil
}

// foundedSet returns where a node that takes writes created its replica set.
func (s *replicaSet) foundedSet(node *timeline.Node) (at timeline.Place) {
	writable := true
	for line := range s.Events(node, timeline.KindsOf(event.Bootstrapping{}, event.ModeSet{})) {
		if mode, ok := line.Payload.(event.ModeSet); ok {
			writable = mode.Writable
		} else if line.Payload.(event.Bootstrapping).From == "" {
			at = line.Place
		}
	}
	if !writable {
		return timeline.Place{}
	}
	return at
}

// wasLastPromoted reports whether a node was made master, and every node that remains is read-only or has been silent since.
func (s *replicaSet) wasLastPromoted(node *timeline.Node) bool {
	promotion := slices.IndexFunc(s.Terms().Of(node), func(term wal.Term) bool { return term.Declared })
	if promotion < 0 {
		return false
	}
	began := s.Terms().Of(node)[promotion].From
	return !slices.ContainsFunc(s.present(), func(peer *timeline.Node) bool {
		succeeded := s.everFollowed(node, peer) && hasLog(peer) && max(peer.Coverage().To, s.lastActed(peer)) <= began.Add(peer.Margin(node))
		return !s.EndingOf(peer).ReadOnly && !succeeded
	})
}

// addEmptyStart takes every tuple of the old replica set that the new instance lacks for lost.
func (v *verdict) addEmptyStart() {
	s, e := v.set, v.set.emptyFolder()
	if e == nil {
		return
	}
	// No row flows between the old copies any more, so only what they hold now counts.
	v.differences = slices.DeleteFunc(v.differences, func(d difference) bool { return sameState(d.found, d.held) })
	holder, keyless := e.replica, v.own == nil
	if v.own != nil {
		var all keySet
		s.collectTuples(&all, v.own, func(uint32) bool { return true })
		v.addKeysOf(e, v.own, &all)
		holder, keyless = v.own.Node, all.guessed || all.cut
	}
	for _, p := range v.pairings { // a copy that is not the furthest may still have rows of its own
		var unshared keySet
		for _, rows := range beyond(v.own.End) {
			s.collectKeys(&unshared, p.other, rows)
		}
		v.addKeysOf(e, p.other, &unshared)
	}
	v.harm(detectors.Lost, e, keyless, "%s started on an empty folder, and serves without the data that %s still holds", e.node.Name, holder.Name)
}

// addKeysOf compares some tuples of an old copy with those of the new instance. Only the furthest copy proves what they should be.
func (v *verdict) addKeysOf(e *emptyFolder, holder *wal.History, of *keySet) {
	keys := of.sorted()
	held, found := v.set.keyHistories(holder, keys), map[spaceKey]*keyHistory{}
	if fresh := wal.HistoryOf(e.node); fresh != nil {
		found = v.set.keyHistories(fresh, keys)
	}
	for _, key := range keys {
		d := difference{suspect: suspect{e, true}, key: key, other: holder, held: held[key].end, wanted: held[key].end, found: cmp.Or(found[key], new(keyHistory)).end}
		if d.proven = differentStates(d.found, d.held) && holder == v.own; differentStates(d.found, d.held) || !d.found.Known && len(d.held.Tuple) > 0 {
			v.differences = append(v.differences, d)
		}
	}
}

func findEmptyStarts(pass *detectors.Pass) {
	pass.NoBearing()
	for _, set := range replicaSets(pass) {
		v := set.verdict()
		for _, h := range v.harms {
			if e, ok := h.cause.(*emptyFolder); ok {
				pass.Report(e.finding(v, h))
			}
		}
	}
}

func (e *emptyFolder) finding(v *verdict, h harm) detectors.Finding {
	var a argument
	name, replica := e.node.Name, e.replica.Name
	started := a.cite(e.started, "%s found no data, and created a new replica set", name)
	if e.link != nil && e.link.Failure.Cause == event.Stranger {
		a.link(a.cite(e.link.Failure.At, "%s turns %s away", name, replica), started)
	} else {
		a.cite(v.set.LogOf(e.replica).Current().LastAt, "%s had the data of the old one", replica)
	}
	facts, keys := emptyStartFacts{Node: name, Replica: replica}, "No file in the input names the keys."
	if v.own != nil {
		facts.keyFacts = v.keyFacts(v.differencesOf[e], h.keyless)
		keys = facts.summary()
	}
	return detectors.Finding{
		ID: e.findingID(), Verdict: detectors.Confirmed, Severity: detectors.DataLoss,
		Title:    name + " started on an empty folder",
		Impact:   fmt.Sprintf("It serves as a new replica set, which %s, with the old data, cannot follow. %s", replica, keys),
		Data:     facts.examples(),
		Cautions: []string{fmt.Sprintf("Do not rebootstrap %s or any other replica: they hold the only copy.", replica)},
		Actions: []string{
			fmt.Sprintf("Stop %s, and keep its new data folder: it holds the writes since that start.", name),
			"If the old folder was only not mounted or not configured, start it there.",
			fmt.Sprintf("Otherwise make the replica that is furthest the master, and let %s join it from an empty folder.", name),
		},
		Nodes: []string{name, replica}, Facts: facts, Steps: a,
		More: []string{"timeline", "--around", e.findingID()}, States: latest(v.set.roleStates()),
	}
}
