package salvage

import (
	"cmp"
	"encoding/hex"

	"github.com/tinylib/msgp/msgp"

	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// line is one write in JSON. Its names are a contract with users' scripts.
type line struct {
	Finding string `json:"finding,omitempty" redact:"verbatim"`
	Side    string `json:"side"`
	Status  Status `json:"status"`
	Reason  string `json:"reason,omitempty"`
	walprint.Record
	Bucket uint64    `json:"bucket_id,omitempty"`
	Was    wal.Value `json:"was,omitempty" redact:"data"`
	// MsgPack is the row's body in hex, since JSON blurs some types.
	MsgPack string `json:"msgpack,omitempty" redact:"data"`
}

// WriteJSONL prints one line for each write, side after side, in the order in which they are to be made.
func (p *Plan) WriteJSONL(printer *walprint.Printer) error {
	for _, s := range p.sides {
		if s.holder != nil && !p.job.Undo {
			s.printRows(printer)
		} else {
			s.printChanges(printer)
		}
	}
	return cmp.Or(p.values.err, printer.Flush())
}

// printRows prints the rows as the holder has them.
func (s *side) printRows(printer *walprint.Printer) {
	replay := s.set.NewReplay(s.in, s.holder, s.onlyRows())
	for c, tx := range s.rowsOf(replay) {
		if tx == nil || c.Kind == wal.Emptied {
			continue
		}
		out := line{
			Finding: s.job.ID, Side: s.name,
			Record: walprint.ExactRecordOf(s.holder.Node, c.File, c.Row, replay.Schema), MsgPack: hex.EncodeToString(wal.Masked(c.Row).Body),
		}
		var own *change
		if tx.from < tx.to && c.Space != nil {
			own = new(s.changes[tx.from])
			if in := s.spaces[c.Space.Name]; in != nil {
				own.key = in.keys[c.Key()]
			}
		}
		out.Status, out.Reason = s.verdict(tx, own)
		printer.JSON(out)
	}
}

// printChanges prints each change as the REPLACE or DELETE that makes it.
func (s *side) printChanges(printer *walprint.Printer) {
	for _, dropped := range s.dropped {
		printer.JSON(s.definitionLine(wal.SpaceSpace, "_space", dropped.Definition()))
		for _, index := range dropped.Indexes {
			printer.JSON(s.definitionLine(wal.IndexSpace, "_index", index.Definition()))
		}
	}
	for tx, unit := range s.units() {
		out := line{Finding: s.job.ID, Side: s.name, Record: walprint.Record{Origin: tx.Origin, LSN: tx.From, TSN: tx.From}}
		if s.holder != nil {
			out.Node = s.holder.Node.Name
		}
		if len(unit) == 0 && tx.cause.isApart() {
			out.Type = wal.TypeName(timeline.Nop)
			out.Status, out.Reason = s.verdict(tx, nil)
			printer.JSON(out)
		}
		for i := range unit {
			printer.JSON(s.changeLine(out, tx, &unit[i]))
		}
	}
}

func (s *side) definitionLine(id uint32, name string, tuple wal.Value) line {
	return line{Side: s.name, Status: Restore, MsgPack: body(id, tupleField, tuple), Record: walprint.Record{
		Node: s.holder.Node.Name, Type: wal.TypeName(timeline.Insert), SpaceID: id, Space: name, Tuple: tuple,
	}}
}

func (s *side) changeLine(out line, tx *transaction, c *change) line {
	k := &s.keys[c.key]
	in := s.spaceList[k.space]
	out.Status, out.Reason = s.verdict(tx, c)
	out.Space, out.Key, out.Was, out.Tuple = in.name, s.values.get(k.spelled), s.values.get(c.was), s.values.get(c.now)
	if in.definition != nil {
		out.SpaceID, out.Fields = in.definition.ID, in.definition.Fields
	}
	if s.holder == nil {
		restore := s.restores[k.first]
		out.Bucket = restore.Bucket
		if len(restore.Rows) > 0 && s.name != servingSide { // the rows are those of the other copy
			row := restore.Rows[len(restore.Rows)-1]
			out.Node, out.Source, out.Offset, out.Time, out.Origin, out.LSN = row.Node, row.Path, row.Offset, row.Time, row.Origin, row.LSN
		}
	}
	switch c.now {
	case unknown:
		out.Type = wal.TypeName(timeline.Nop)
	case absent:
		out.Type, out.MsgPack = wal.TypeName(timeline.Delete), body(out.SpaceID, keyField, out.Key)
	default:
		out.Type, out.MsgPack = wal.TypeName(timeline.Replace), body(out.SpaceID, tupleField, out.Tuple)
	}
	return out
}

// Keys in the body of a request.
const (
	spaceField = 0x10
	keyField   = 0x20
	tupleField = 0x21
)

// body returns a request's body in hex. It lacks the space's id if that is zero.
func body(space uint32, field byte, value wal.Value) string {
	encoded := msgp.AppendMapHeader(nil, 1)
	if space != 0 {
		encoded = msgp.AppendUint32(append(msgp.AppendMapHeader(nil, 2), spaceField), space)
	}
	return hex.EncodeToString(append(append(encoded, field), value...))
}
