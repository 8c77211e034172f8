package timeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// rotation is what a file's name says about its place among the rotated files of one log.
type rotation struct {
	log      string // the name less number, date and extensions
	date     string // digits only: a day, or a day and an hour
	number   int
	numbered bool
}

var (
	packedSuffix = regexp.MustCompile(`(\.(gz|zst|xz|bz2|lz4|zip|txt))+$`)
	// a.log-20261225, a.log.2026-12-25-07, a-2026-12-25-1.log
	datedName = regexp.MustCompile(`^(.*\.(?:log|json))[-._](20\d\d-?\d\d-?\d\d(?:-?\d\d)?)\d*$|^(.*)-(20\d\d-\d\d-\d\d)-(\d{1,4})\.(?:log|json)$`)
	// a.log.2, messages.1
	numberedName = regexp.MustCompile(`^(.*\.(?:log|json|out)|syslog|messages)\.(\d{1,5})$`)
	logSuffix    = regexp.MustCompile(`(_server)?\.(log|json|out)$`)
)

func rotationOf(file string) rotation {
	name := packedSuffix.ReplaceAllString(strings.ToLower(NameOf(file)), "")
	r, number := rotation{log: name}, ""
	if parts := datedName.FindStringSubmatch(name); parts != nil {
		r.log, r.date, number = parts[1]+parts[3], strings.ReplaceAll(parts[2]+parts[4], "-", ""), parts[5]
	} else if parts := numberedName.FindStringSubmatch(name); parts != nil {
		r.log, number = parts[1], parts[2]
	}
	r.log, r.numbered = logSuffix.ReplaceAllString(r.log, ""), number != ""
	r.number, _ = strconv.Atoi(number) // none is zero
	return r
}

// rotated reports whether the server had gone on to another file.
func (r rotation) rotated() bool { return r.date != "" || r.number > 0 }

// emptyFiles are the rotations that are there but hold nothing.
type emptyFiles map[rotation]bool

func (e emptyFiles) between(a, b rotation) (count int) {
	for r := range e {
		if r.log == a.log && cmp.Compare(a.compare(r), 0)*cmp.Compare(r.compare(b), 0) > 0 {
			count++
		}
	}
	return count
}

// isFollowedBy reports whether next is the very next file but for empty ones, and whether the names tell that at all.
func (r rotation) isFollowedBy(next rotation, pause time.Duration, countsUp bool, empty emptyFiles) (follows, told bool) {
	steps := 1 + empty.between(r, next)
	switch {
	case r.log != next.log || r == next:
		return false, false
	case r.date != "" && r.numbered && next.numbered && r.date == next.date:
		return next.number == r.number+steps, true
	case r.date != "" || next.date != "":
		interval := 24 * time.Hour
		if len(cmp.Or(r.date, next.date)) > len("20060102") {
			interval = time.Hour
		}
		return pause < time.Duration(steps)*interval && next.number <= 1, true
	case next.numbered:
		return next.number == r.number-steps || next.number == r.number+steps, r.numbered
	}
	return r.number <= steps, !countsUp
}

// LogsInOrder returns the timed streams of each of the node's logs, in the
// order that file names and lines give. Clocks only order files whose names
// leave it open, so time may step back in a log.
func (n *Node) LogsInOrder() (logs [][]*Stream) {
	type log struct{ folder, name, format, label string }
	var keys []log
	streams, rotations := map[log][]*Stream{}, map[*Source]rotation{}
	for _, stream := range n.Streams {
		if stream.Dump || stream.First.Form == NoStamp {
			continue
		}
		if _, known := rotations[stream.Source]; !known {
			rotations[stream.Source] = rotationOf(stream.Source.Path)
		}
		key := log{FolderOf(stream.Source.Path), rotations[stream.Source].log, stream.Format, stream.Label}
		if streams[key] == nil {
			keys = append(keys, key)
		}
		streams[key] = append(streams[key], stream)
	}
	for _, key := range keys {
		logs = append(logs, n.inRotationOrder(streams[key], rotations)...)
	}
	return logs
}

// inRotationOrder returns one log, or one for each file if the names give no order that the times mostly agree with.
func (n *Node) inRotationOrder(streams []*Stream, rotations map[*Source]rotation) [][]*Stream {
	slices.SortStableFunc(streams, func(a, b *Stream) int {
		return cmp.Or(rotations[a.Source].compare(rotations[b.Source]), cmp.Compare(a.Source.Path, b.Source.Path), a.FirstLine-b.FirstLine)
	})
	var files [][]*Stream
	backward, namesakes := 0, false
	for i, stream := range streams {
		if i == 0 || stream.Source != streams[i-1].Source {
			files = append(files, nil)
			namesakes = namesakes || i > 0 && rotations[stream.Source] == rotations[streams[i-1].Source]
			if i > 0 && n.PeriodOf(stream).From < n.PeriodOf(streams[i-1]).From {
				backward++
			}
		}
		files[len(files)-1] = append(files[len(files)-1], stream)
	}
	if namesakes || backward > 1 {
		return files
	}
	return [][]*Stream{streams}
}

// compare puts the older file first: a.log.2, a.log.1, a.log.
func (r rotation) compare(other rotation) int {
	if r.date == "" && other.date == "" {
		return cmp.Or(other.number-r.number, cmp.Compare(strconv.FormatBool(other.numbered), strconv.FormatBool(r.numbered)))
	}
	const latest = "9"
	return cmp.Or(cmp.Compare(cmp.Or(r.date, latest), cmp.Or(other.date, latest)), r.number-other.number)
}
