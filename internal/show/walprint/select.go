package walprint

import (
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Selection names the tuples of one space on one node at one moment.
type Selection struct {
	Node, Space string
	Key         string           // as it is typed; empty for all
	Time        timeline.Time    // as the rows state it
	VClock      *timeline.VClock // with neither, the end of the node's files
	CSV         bool
}

// Selected says what was printed.
type Selected struct {
	Node     string
	At       timeline.VClock
	Tuples   int
	Complete bool // the files hold every tuple that was there
}

// Select prints tuples as they were.
func Select(p *Printer, in detectors.Input, selection Selection) (selected Selected, err error) {
	filter := Filter{Spaces: []string{selection.Space}}
	if selection.Node != "" {
		filter.Nodes = []string{selection.Node}
	}
	set, history, err := ChooseHistory(in, wal.Sets(in.Nodes(timeline.Tarantool)), &filter)
	if err != nil {
		return selected, err
	}
	selected.Node = history.Node.Name
	if selected.At, err = selection.limit(in, history); err != nil {
		return selected, err
	}
	isChosen := func(space *wal.Space) bool {
		return space.Name == selection.Space || strconv.Itoa(int(space.ID)) == selection.Space
	}
	keys := map[*wal.Space]wal.Key{}
	keyIn := func(space *wal.Space) wal.Key {
		if _, known := keys[space]; !known {
			keys[space], _ = wal.ParseKey(selection.Key, space.Primary())
		}
		return keys[space]
	}
	replay := set.NewReplay(in, history, wal.Options{
		Limit: &selected.At, NewStore: func() wal.Store { return in.Scratch() },
		Track: func(space *wal.Space, key wal.Key) bool {
			return isChosen(space) && (selection.Key == "" || key == keyIn(space))
		},
	})
	unknown := map[wal.Key]bool{}
	for c := range replay.Changes() {
		if c.Kind == wal.Written && c.Tracked && !c.After.Known {
			unknown[c.Key()] = true
		} else if c.Kind == wal.Beyond && replay.Position.Covers(selected.At) {
			break
		}
	}
	id, _ := replay.Schema.ID(selection.Space)
	space := replay.Schema.Space(id)
	if space.Primary() == nil || space.Dropped {
		return selected, fmt.Errorf("the files of %s show no space %q at %s", selected.Node, selection.Space, selected.At)
	}
	selected.Complete = replay.Complete(id)
	for key := range unknown {
		selected.Complete = selected.Complete && replay.State(id, key).Known
	}
	if selection.Key != "" {
		key, err := wal.ParseKey(selection.Key, space.Primary())
		if err != nil {
			return selected, fmt.Errorf("--key: %w", err)
		}
		selected.Complete = replay.State(id, key).Known
	}
	if selection.CSV {
		selected.Tuples = p.tuplesAsCSV(space, replay.Tuples(id))
	} else {
		selected.Tuples = p.tuplesAsJSON(space, replay.Tuples(id))
	}
	return selected, p.Flush()
}

func (s *Selection) limit(in wal.Reader, h *wal.History) (timeline.VClock, error) {
	switch {
	case s.Time.Known():
		return vclockAt(in, h, s.Time)
	case s.VClock == nil:
		return h.End, nil
	case !h.End.Covers(*s.VClock):
		return h.End, fmt.Errorf("the files of %s end at %s", h.Node.Name, h.End)
	case !s.VClock.Covers(h.Start()):
		return h.End, fmt.Errorf("the files of %s begin at %s", h.Node.Name, h.Start())
	}
	return *s.VClock, nil
}

// vclockAt returns where a node was before its first transaction that states a later time.
func vclockAt(in wal.Reader, h *wal.History, at timeline.Time) (position timeline.VClock, err error) {
	for _, file := range h.Xlogs {
		if file.Last <= at {
			position = position.Max(file.End)
			continue
		}
		if file.First > at && !position.Covers(file.Start) {
			return position, fmt.Errorf("no xlog of %s in the input covers that time; the next begins at %s", h.Node.Name, file.First)
		}
		first := slices.IndexFunc(file.Parts, func(part timeline.WALPart) bool { return part.Last > at })
		position = position.Max(file.Parts[first].Start)
		for row := range wal.All(wal.OnlyParts(in.Rows(file), func(part int) bool { return part >= first })) {
			if row.Time > at && row.TSN == row.LSN {
				break
			}
			position[row.Origin] = max(position[row.Origin], row.LSN)
		}
		return position, nil
	}
	if !position.Covers(h.End) {
		return position, fmt.Errorf("no xlog of %s in the input covers that time; give a vclock", h.Node.Name)
	}
	return position, nil
}

// tupleLine is one tuple in JSON. Its names are a contract with users' scripts.
type tupleLine struct {
	Space  string    `json:"space" redact:"space"`
	Key    wal.Value `json:"key" redact:"data"`
	Tuple  wal.Value `json:"tuple" redact:"data"`
	Fields []string  `json:"fields,omitempty" redact:"data"`
}

func (p *Printer) tuplesAsJSON(space *wal.Space, tuples iter.Seq2[wal.Key, wal.Value]) (count int) {
	for _, tuple := range tuples {
		p.JSON(tupleLine{space.Name, space.Primary().Extract(tuple), space.MaskedTuple(tuple), space.Fields})
		count++
	}
	return count
}

func (p *Printer) tuplesAsCSV(space *wal.Space, tuples iter.Seq2[wal.Key, wal.Value]) (count int) {
	width := len(space.Fields)
	for _, tuple := range tuples {
		width = max(width, tuple.Len())
	}
	out, cells := csv.NewWriter(p.out), make([]string, width)
	for i := range cells {
		if cells[i] = strconv.Itoa(i + 1); i < len(space.Fields) {
			cells[i] = plain.Cell(p.redactor.Data(space.Fields[i]))
		}
	}
	_ = out.Write(cells) // Error has it
	for _, tuple := range tuples {
		clear(cells)
		for i, field := range space.MaskedTuple(tuple).Items() {
			cells[i] = p.cell(field)
		}
		_ = out.Write(cells)
		count++
	}
	out.Flush()
	p.err = errors.Join(p.err, out.Error())
	return count
}

// cell gives a string as it is, null as nothing, and all else as in JSON.
func (p *Printer) cell(field wal.Value) string {
	switch value := gjson.ParseBytes(field.AppendJSON(nil)); value.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return plain.Cell(p.redactor.Data(value.Str))
	default:
		return p.redactor.Data(value.Raw)
	}
}

// Summary is for the reader of stderr.
func (s Selected) Summary() string {
	summary := fmt.Sprintf("%s on %s at %s", phrase.Count(s.Tuples, "tuple"), s.Node, s.At.Replicated())
	if !s.Complete {
		summary += "; WARNING: tuples may be lacking, as no snapshot and xlogs in the input cover them all"
	}
	return summary
}
