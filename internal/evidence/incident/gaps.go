package incident

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

// maxGaps bounds the gaps that a check lists, as one is enough to withhold its Clear.
const maxGaps = 20

// gapList keeps the first few distinct gaps.
type gapList []report.Gap

func (l *gapList) add(gaps ...report.Gap) {
	for _, gap := range gaps {
		gap.Text = plain.MaskSecrets(gap.Text)
		if !l.full() && !slices.ContainsFunc(*l, func(known report.Gap) bool { return known.Text == gap.Text }) {
			*l = append(*l, gap)
		}
	}
}

func (l *gapList) full() bool { return len(*l) == maxGaps }

// gapsIn returns where a fault could hide from a detector that has read these parts of the input.
func (in *Incident) gapsIn(readings []detectors.Reading, named []timeline.Gap) []report.Gap {
	gaps := gapList{}
	for _, gap := range named {
		gaps.add(describeGap(gap))
	}
	ends := sync.OnceValue(in.replicaSetEnds)
	for _, reading := range readings {
		if gaps.full() {
			break
		}
		gaps.add(in.unexplainedIn(reading)...)
		gaps.add(holesIn(reading)...)
		// Without times, a Clear could name no period, and no missing file would show.
		if period, _ := periodOf(reading); reading.Basis&detectors.Logs != 0 && reading.Node.Coverage().HasLog() && !period.From.Known() {
			gaps.add(describeGap(timeline.Gap{Cause: timeline.NoTimes, Node: reading.Node}))
		}
		if reading.Basis&detectors.WAL != 0 && len(reading.Node.WAL) > 0 {
			gaps.add(laterXlogsOf(reading.Node, ends()[reading.Node.Cluster])...)
		}
		gaps.add(absentPeersOf(reading.Node)...)
	}
	if at := slices.IndexFunc(readings, func(r detectors.Reading) bool { return r.Basis&detectors.Logs != 0 }); at >= 0 {
		gaps.add(in.unknownWriters(readings[at].Node.System)...)
	}
	for _, path := range in.unread() {
		gaps.add(report.Gap{
			Cause: timeline.Unreadable, Source: path,
			Text: "not all of " + path + " could be read", Get: "a readable copy of " + path,
		})
	}
	return gaps
}

// momentaryLogs finds that all the logs read are of one moment, with no start of a process: a few lines picked from them.
func momentaryLogs(readings []detectors.Reading) (gaps gapList) {
	var all timeline.Period
	for _, reading := range readings {
		coverage := reading.Node.Coverage()
		if reading.Basis&detectors.Logs == 0 || !coverage.From.Known() {
			continue
		}
		if all = all.Widen(coverage.Period); coverage.Starts || all.To.Sub(all.From) > timeline.Disorder {
			return nil
		}
		gaps.add(describeGap(timeline.Gap{Period: coverage.Period, Cause: timeline.Momentary, Node: reading.Node}))
	}
	return gaps
}

// unknownWriters returns the logs that were filtered past telling whose they are. Each may be a peer's of any node.
func (in *Incident) unknownWriters(system timeline.System) (gaps gapList) {
	for _, node := range in.nodes {
		if node.System != system || node.ID != "" || len(node.Addresses) > 0 {
			continue
		}
		for _, hole := range node.Coverage().Holes {
			if hole.IsFilter() {
				gaps.add(describeGap(hole))
			}
		}
	}
	return gaps
}

func describeGap(gap timeline.Gap) report.Gap {
	described := report.Gap{Cause: gap.Cause, Node: gap.Node.Name, From: gap.From, To: gap.To, Line: gap.Line, Text: gap.String(), Get: gap.Remedy()}
	if gap.Source != nil {
		described.Source = gap.Source.Path
	}
	return described
}

// holesIn looks only at the kinds of evidence that were read: a corrupt xlog says nothing about a log.
func holesIn(reading detectors.Reading) (gaps gapList) {
	node := reading.Node
	unreadable := func(source *timeline.Source) {
		if source.Damaged {
			gaps.add(describeGap(timeline.Gap{Cause: timeline.Unreadable, Node: node, Source: source}))
		}
	}
	for _, hole := range node.Coverage().Holes {
		if reading.Basis&detectors.Logs != 0 && hole.Overlaps(reading.Period) && !gaps.full() {
			gaps.add(describeGap(hole))
		}
	}
	for _, file := range node.WAL {
		if reading.Basis&detectors.WAL != 0 {
			unreadable(file.Source)
		}
	}
	for _, stream := range node.Streams {
		if reading.Basis&detectors.Dumps != 0 && stream.Dump {
			unreadable(stream.Source)
			for _, flaw := range stream.Flaws {
				gaps.add(describeGap(timeline.Gap{Cause: flaw.Cause, Node: node, Source: stream.Source, Line: flaw.Line}))
			}
		}
	}
	return gaps
}

func holesInLogs(nodes []*timeline.Node) gapList {
	gaps := gapList{}
	for _, node := range nodes {
		gaps.add(holesIn(detectors.Reading{Node: node, Basis: detectors.Logs})...)
	}
	return gaps
}

// replicaSetEnds returns how far the WAL files of each replica set reach.
func (in *Incident) replicaSetEnds() map[string]timeline.VClock {
	ends := map[string]timeline.VClock{}
	for _, node := range in.nodes {
		for _, file := range node.WAL {
			ends[node.Cluster] = ends[node.Cluster].Max(file.End)
		}
	}
	return ends
}

// laterXlogsOf finds a node whose peers hold rows that it wrote after its last file. If that
// file is still open, it was only copied earlier than theirs, which the period of a Clear says.
func laterXlogsOf(node *timeline.Node, setEnd timeline.VClock) []report.Gap {
	last := node.WAL[len(node.WAL)-1]
	if id := node.ReplicaID; id == 0 || node.Cluster == "" || node.Successor != nil || setEnd[id] <= last.End[id] || !last.Closed && !last.Snapshot {
		return nil
	}
	return []report.Gap{{
		Cause: timeline.MissingFile, Node: node.Name, Source: last.Source.Path,
		Text: "peers hold rows that " + node.Name + " wrote after the last of its WAL files",
		Get:  "from " + node.Name + ": the xlogs that follow " + last.Source.Path,
	}}
}

func absentPeersOf(node *timeline.Node) (gaps gapList) {
	for _, peer := range node.AbsentPeers {
		name := cmp.Or(peer.Name, "instance "+peer.ID)
		if peer.Name == "" && peer.Address != "" {
			name = "the peer at " + peer.Address
		}
		files := "its log"
		if len(node.WAL) > 0 {
			files = "its log and its WAL files"
		}
		gaps.add(report.Gap{
			Cause: report.AbsentPeer, Node: cmp.Or(peer.Name, peer.Address, peer.ID),
			Text: "no files of " + name, Get: "from " + name + ": " + files,
		})
	}
	return gaps
}

var unexplainedKind = timeline.Unexplained{}.Kind()

func (in *Incident) unexplainedIn(reading detectors.Reading) []report.Gap {
	if reading.Node.Count(unexplainedKind) == 0 {
		return nil
	}
	for event := range in.Events(reading.Node, unexplainedKind) {
		if reading.Period.Overlaps(timeline.Period{From: event.Time, To: event.Time}) {
			return []report.Gap{{
				Cause: report.UnexplainedError, Node: event.Node.Name, From: event.Time, To: event.Time, Source: event.Source.Path, Line: event.FileLine(),
				Text: fmt.Sprintf("an error at %s:%d is not understood", event.Source.Path, event.FileLine()),
			}}
		}
	}
	return nil
}

// unexplainedNotes quotes the first few different errors that no parser understands.
func (in *Incident) unexplainedNotes(nodes []*timeline.Node) (notes []string) {
	const quoted, readPerNode = 3, 100
	seen := map[string]bool{}
	for _, node := range nodes {
		if node.Count(unexplainedKind) == 0 || len(notes) == quoted {
			continue
		}
		read := 0
		for event := range in.Events(node, unexplainedKind) {
			text := plain.MaskSecrets(event.Payload.(timeline.Unexplained).Text)
			if !seen[text] {
				seen[text] = true
				notes = append(notes, fmt.Sprintf("%s logged a replication error that is not understood, at %s:%d: %s",
					node.Name, event.Source.Path, event.FileLine(), plain.Quoted(text)))
			}
			if read++; read == readPerNode || len(notes) == quoted {
				break
			}
		}
	}
	return notes
}
