package timeline

import (
	"cmp"
	"slices"
	"time"
)

// series is files of one node that follow each other, by their start.
type series struct {
	Period
	files   []logFile
	missing []Gap
}

// missingFiles returns the holes that lost rotations leave. Where a node writes
// two formats side by side, one of them may fill a hole of the other.
func (c *Coverage) missingFiles() (holes []Gap) {
	all, empty := c.series(), emptyFiles{}
	for _, file := range c.node.EmptyLogs {
		empty[rotationOf(file)] = true
	}
	for _, s := range all {
		s.findMissing(c.node, empty)
	}
	for _, s := range all {
		for _, hole := range s.missing {
			if !slices.ContainsFunc(all, func(twin *series) bool { return twin != s && twin.holds(hole.Period) }) {
				holes = append(holes, hole)
			}
		}
	}
	return holes
}

// series keeps apart only the formats that were written at the same time.
func (c *Coverage) series() (all []*series) {
	byFormat := map[string]*series{}
	for _, file := range c.files {
		if !file.From.Known() {
			continue
		}
		format := file.opening.Format
		if byFormat[format] == nil {
			ended := slices.IndexFunc(all, func(s *series) bool { return file.From.Sub(s.To) > Disorder })
			if ended < 0 {
				ended, all = len(all), append(all, &series{})
			}
			byFormat[format] = all[ended]
		}
		s := byFormat[format]
		s.Period, s.files = s.Widen(file.Period), append(s.files, file)
	}
	return all
}

func (s *series) holds(period Period) bool {
	return s.From <= period.From && s.To >= cmp.Or(period.To, period.From) &&
		!slices.ContainsFunc(s.missing, func(hole Gap) bool { return hole.Overlaps(period) })
}

func (s *series) findMissing(node *Node, empty emptyFiles) {
	var earlier, last *logFile // last ends latest so far
	hasCurrent := false
	for i := range s.files {
		file := &s.files[i]
		hasCurrent = hasCurrent || !file.rotation.rotated()
		if last != nil && file.From >= last.To && lacksFileBetween(earlier, last, file, node.Heartbeat, empty) {
			s.missing = append(s.missing, Gap{Period: Period{last.To, file.From}, Cause: MissingFile, Node: node, Source: last.closing.Source, Next: file.opening.Source})
		}
		if last == nil || file.To >= last.To || file.rotation.log == last.rotation.log && last.To.Sub(file.From) <= Disorder {
			earlier, last = last, file
		}
	}
	if current := (rotation{log: last.rotation.log}); !hasCurrent && empty[current] {
		hasCurrent, _ = last.rotation.isFollowedBy(current, 0, false, empty)
	}
	if !hasCurrent && node.Successor == nil {
		s.missing = append(s.missing, Gap{Period: Period{From: last.To}, Cause: MissingFile, Node: node, Source: last.closing.Source})
	}
}

// MissedBeats is how many of a node's heartbeats its log may lack before a part of it counts as missing.
const MissedBeats = 3

// lacksFileBetween judges two files that follow each other in time. The one before them may be nil.
func lacksFileBetween(earlier, last, next *logFile, heartbeat time.Duration, empty emptyFiles) bool {
	const longestPause = time.Minute // that is taken for a rotation where the names do not tell
	ending, opening := last.closing, next.opening
	if isProcessID(ending.Writer) && isProcessID(opening.Writer) && ending.Writer != opening.Writer && !opening.Starts {
		return true // the start of the new process is in neither
	}
	pause := next.From.Sub(last.To)
	countsUp := earlier != nil && earlier.rotation.numbered && earlier.rotation.number < last.rotation.number
	follows, told := last.rotation.isFollowedBy(next.rotation, pause, countsUp, empty)
	switch {
	case told && !follows, mayLackPartOfDay(last, next) && pause > longestPause:
		return true
	case heartbeat > 0:
		return pause > MissedBeats*heartbeat && (!told || !opening.Starts)
	}
	return !told && pause > longestPause
}

// mayLackPartOfDay reports whether last was closed for its size and not at the
// end of its day. The names then cannot show that the day had further files.
func mayLackPartOfDay(last, next *logFile) bool {
	const recordsOfAFullFile = 100_000 // at OpenSearch's 128 MB, with long stack traces
	r := last.rotation
	if r.date == "" || !r.numbered || next.rotation.date == r.date {
		return false
	}
	sameDay := time.Unix(0, int64(next.opening.First.Wall)).UTC().Format("20060102") == r.date
	return sameDay && !next.opening.Starts || last.closing.Records >= recordsOfAFullFile
}

func isProcessID(writer string) bool {
	return writer != "" && !slices.ContainsFunc([]byte(writer), func(c byte) bool { return c < '0' || c > '9' })
}
