package walprint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// ErrNoWAL means that there are no rows to work on.
var ErrNoWAL = errors.New("the input has no Tarantool xlog or snapshot")

// Holders returns the nodes that have an xlog or a snapshot.
func Holders(in detectors.Input) []*timeline.Node {
	return slices.DeleteFunc(slices.Clone(in.Nodes(timeline.Tarantool)), func(node *timeline.Node) bool { return len(node.WAL) == 0 })
}

// Period returns the times of the first and the last row, as they state them.
func Period(in detectors.Input) (period timeline.Period) {
	for _, node := range Holders(in) {
		for _, file := range node.WAL {
			period = period.Widen(timeline.Period{From: file.First, To: file.Last})
		}
	}
	return period
}

// Cat prints the chosen rows, node by node in the order written, and returns how many.
func Cat(p *Printer, in detectors.Input, filter Filter, asJSON bool) (printed int64, err error) {
	nodes := Holders(in)
	if len(nodes) == 0 {
		return 0, ErrNoWAL
	}
	if err := filter.check(in, nodes); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		if len(filter.Nodes) > 0 && !slices.Contains(filter.Nodes, node.Name) {
			continue
		}
		c := cat{Printer: p, filter: &filter, node: node, schema: wal.NodeSchema(node, nodes, in.Rows), asJSON: asJSON}
		for _, file := range node.WAL { // not its history: copies are printed too
			if filter.mayPass(file) {
				printed += c.file(file, in.Rows(file))
			} else {
				c.schema.Follow(file, in.Rows)
			}
		}
	}
	return printed, p.Flush()
}

// check refuses a name that the input lacks, since no rows would read as an answer.
func (f *Filter) check(in detectors.Input, nodes []*timeline.Node) error {
	var names, spaces []string
	unknown := slices.Clone(f.Spaces)
	for _, node := range nodes {
		if names = append(names, node.Name); len(unknown) == 0 {
			continue
		}
		final := wal.FinalSchema(node.WAL, in.Rows)
		for _, schema := range []*wal.Schema{final, wal.InitialSchema(node.WAL, in.Rows)} {
			unknown = slices.DeleteFunc(unknown, func(name string) bool { _, ok := schema.ID(name); return ok })
		}
		spaces = append(spaces, wal.UserSpaces(node.WAL, final)...)
	}
	for _, name := range f.Nodes {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no node %q has an xlog or a snapshot; these do: %s", name, phrase.Some(names, 20))
		}
	}
	if len(unknown) > 0 {
		slices.Sort(spaces)
		return fmt.Errorf("no space %q; the input has %s", unknown[0], cmp.Or(phrase.Some(slices.Compact(spaces), 20), "only system spaces"))
	}
	return nil
}

// cat prints the files of one node.
type cat struct {
	*Printer
	filter *Filter
	node   *timeline.Node
	schema *wal.Schema
	asJSON bool
	text   []byte
}

func (c *cat) file(file *timeline.WALFile, rows timeline.Rows) (printed int64) {
	damage, titled := file.Unreadable, false
	title := func() {
		if !titled && !c.asJSON {
			c.title(file)
		}
		titled = true
	}
	tellDamageBefore := func(offset int64) {
		for ; len(damage) > 0 && damage[0].From < offset && !c.asJSON; damage = damage[1:] {
			title()
			c.Linef("! DAMAGE: the bytes from offset %d to %d are unreadable; rows may be lacking here", damage[0].From, damage[0].To)
		}
	}
	for row := rows.Next(); row != nil && c.err == nil; row = rows.Next() {
		if tellDamageBefore(row.Offset); c.filter.passes(row, c.schema) {
			title()
			c.row(file, row)
			printed++
		}
		c.schema.Apply(row)
	}
	if tellDamageBefore(1 << 62); file.Rows == 0 || file.TornAt > 0 {
		title()
	}
	if file.TornAt > 0 && !c.asJSON {
		c.Linef("! DAMAGE: the file ends inside a record at offset %d", file.TornAt)
	}
	return printed
}

func (c *cat) title(file *timeline.WALFile) {
	extent := fmt.Sprintf("from %s to %s", file.Start, file.End)
	if file.Snapshot {
		extent = fmt.Sprintf("at %s", file.Start)
	}
	if !file.Closed {
		extent += ", not closed"
	}
	c.Linef("# %s: node %s, %s %s", c.Path(file.Source), c.Name(c.node.Name), phrase.Count(file.Rows, "row"), extent)
}

func (c *cat) row(file *timeline.WALFile, row *timeline.Row) {
	if c.asJSON {
		c.JSON(RecordOf(c.node, file, row, c.schema))
		return
	}
	text := c.text[:0]
	if !file.Snapshot {
		text = append(append(text, cmp.Or(row.Time.String(), "-")...), "  "...)
		text = append(strconv.AppendUint(text, uint64(row.Origin), 10), ':')
		text = append(strconv.AppendInt(text, int64(row.LSN), 10), "  "...)
	}
	text = append(strconv.AppendInt(append(text, '@'), row.Offset, 10), "  "...)
	c.text = c.AppendRequest(text, row, c.schema)
	c.line(c.text)
}
