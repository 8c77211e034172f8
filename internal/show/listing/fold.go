package listing

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// view is a format for people, in which repeats can be summed up.
type view interface {
	printer
	remark(node *timeline.Node, text string)
}

// folder hides a record that only repeats its node's last one. Nothing else is
// folded: a record that differs in a digit, or returns after another, may be news.
type folder struct {
	view view
	runs []*run // one for each node so far
	of   map[*timeline.Node]*run
}

type run struct {
	node    *timeline.Node
	record  record
	repeats int
	until   timeline.Time
}

type record struct {
	level           timeline.Level
	logger, message string
}

func (l *Listing) folded(v view) printer {
	if l.Full {
		return v
	}
	return &folder{view: v, of: map[*timeline.Node]*run{}}
}

func (f *folder) print(l *line) {
	last := f.of[l.Node]
	next := run{node: l.Node, record: record{l.Level, l.logger, l.message}}
	switch {
	case last == nil:
		f.of[l.Node] = new(next)
		f.runs = append(f.runs, f.of[l.Node])
	case last.record == next.record && l.step == 0:
		last.repeats++
		last.until = l.Time
		return
	default:
		f.end(last)
		*last = next
	}
	f.view.print(l)
}

func (f *folder) end(r *run) {
	if r.repeats == 0 {
		return
	}
	text := fmt.Sprintf("↳ repeated %s", phrase.Count(r.repeats, "time"))
	if r.until.Known() {
		text += ", until " + r.until.UTC().Format(timeLayout)
	}
	f.view.remark(r.node, text)
}

func (f *folder) finish() {
	for _, r := range f.runs {
		f.end(r)
	}
	f.view.finish()
}

const timeLayout = time.DateTime + ".000"
