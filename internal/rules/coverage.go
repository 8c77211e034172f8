package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// maxSeam is the longest pause between two files that is taken for a rotation, not for a missing file.
const maxSeam = time.Minute

const untimed = "a record has no time"

// coverage says which periods the logs of some nodes could have shown something in.
type coverage []nodeLogs

type nodeLogs struct {
	name  string
	files []logFile // by first time
	end   timeline.Time
}

// logFile is what one source holds of one node's log.
type logFile struct {
	source      *timeline.Source
	first, last timeline.Time
}

func coverageOf(nodes []*timeline.Node) (logs coverage) {
	for _, node := range nodes {
		if node.Observer {
			continue
		}
		own := nodeLogs{name: node.Name}
		for _, stream := range node.Streams {
			if !stream.Dump {
				own.add(logFile{stream.Source, node.Clock.Place(stream.First), node.Clock.Place(stream.Last)})
			}
		}
		slices.SortStableFunc(own.files, func(a, b logFile) int { return cmp.Compare(a.first, b.first) })
		logs = append(logs, own)
	}
	return logs
}

func (n *nodeLogs) add(part logFile) {
	n.end = max(n.end, part.last)
	at := slices.IndexFunc(n.files, func(file logFile) bool { return file.source == part.source })
	if at < 0 {
		n.files = append(n.files, part)
	} else if file := &n.files[at]; part.first.Known() {
		file.first, file.last = min(cmp.Or(file.first, part.first), part.first), max(file.last, part.last)
	}
}

// vouch notes on a hit whatever weakens the claim that something is absent from a period.
func (c coverage) vouch(h *hit, from, to timeline.Time) {
	for _, logs := range c {
		logs.vouch(h, min(from, to), max(from, to))
	}
}

// vouchAfter is vouch for a period after the hit. A period of zero lasts until each log ends.
func (c coverage) vouchAfter(h *hit, period time.Duration) {
	for _, logs := range c {
		if period == 0 {
			logs.vouch(h, h.Time, max(h.Time, logs.end))
		} else {
			logs.vouch(h, h.Time, h.Time.Add(period))
		}
	}
}

func (n *nodeLogs) vouch(h *hit, from, to timeline.Time) {
	if !from.Known() {
		h.doubt = untimed
		return
	}
	var reach timeline.Time // of the files that cover from, one after another
	oneFile := false
	for _, file := range n.files {
		if file.first > to || file.last.Known() && file.last < from.Add(-maxSeam) {
			continue
		}
		if file.source.Damaged {
			h.doubt = file.source.Path + " is damaged"
			return
		}
		if file.first <= from || reach.Known() && file.first <= reach.Add(maxSeam) {
			reach = max(reach, file.last)
		}
		oneFile = oneFile || file.first <= from && file.last >= to
	}
	if reach < to {
		h.doubt = fmt.Sprintf("the log of %s does not cover %s to %s", n.name, max(from, reach), to)
	}
	h.seam = h.seam || !oneFile
}
