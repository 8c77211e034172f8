package salvage

import (
	"bufio"
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal"
)

var (
	//go:embed lua/values.lua
	luaValues string
	//go:embed lua/guards.lua
	luaGuards string
	//go:embed lua/since.lua
	luaSince string
	//go:embed lua/apply.lua
	luaApply string
)

const (
	// batchSize bytes of transactions share one Lua function, which holds at most 65536 constants.
	batchSize = 50_000
	// Batches beyond inlineBatches stand in comments. As code they would all be in the server's memory at once.
	inlineBatches = 40
	// listedApart keys that are set apart are shown in the script.
	listedApart = 10_000
)

// patientLoader is dofile with pauses. The last brackets take 'dry-run'.
const patientLoader = `local f = io.open('salvage.lua') return assert(load(function() require('fiber').yield() return f:read(65536) end, '@salvage.lua'))()`

// WriteLua writes a script that restores what can be, and lists the rest in comments.
func (p *Plan) WriteLua(w io.Writer) error {
	out := &script{Plan: p, out: bufio.NewWriter(w)}
	out.about()
	out.out.WriteString(luaValues + luaGuards + luaSince + luaApply)
	for number, s := range p.sides {
		out.describe(number+1, s)
	}
	for _, s := range p.sides {
		out.setApart(s)
	}
	for number, s := range p.sides {
		out.transactions(number+1, s)
	}
	if p.values.err != nil { // without its last line, the script does nothing
		return p.values.err
	}
	if out.batches > inlineBatches {
		out.printf("batches_from_comments(%d)\n", out.batches-inlineBatches)
	}
	counts := p.countKeys()
	out.printf("\nreturn run{shard_index = %s, set_apart = %d}\n", p.shardIndex(), counts[Conflict]+counts[Manual])
	return out.out.Flush()
}

func (p *Plan) shardIndex() string {
	name := ""
	for _, restore := range p.job.Restores {
		name = cmp.Or(name, restore.ShardIndex)
	}
	for _, node := range p.in.Nodes(timeline.Tarantool) {
		name = cmp.Or(name, node.ShardIndex)
	}
	if number, err := strconv.ParseUint(name, 10, 16); err == nil {
		return strconv.FormatUint(number, 10)
	}
	return quote(cmp.Or(name, "bucket_id"))
}

type script struct {
	*Plan
	out     *bufio.Writer
	batch   []byte // its lines so far
	batches int
	chains  int32 // numbers that earlier sides have taken
	listed  int
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

// appendComment adds a comment that its text cannot leave: it takes one line, and never opens a long one.
func appendComment(dst []byte, format string, args ...any) []byte {
	return fmt.Appendf(dst, "-- %s\n", plain.Line(fmt.Sprintf(format, args...)))
}

func (s *script) comment(format string, args ...any) {
	s.out.Write(appendComment(nil, format, args...))
}

func (s *script) about() {
	s.comment("%s", s.job.Title)
	s.comment("%s.", s.Summary())
	for _, warning := range s.Warnings {
		s.comment("WARNING: %s.", warning)
	}
	for _, caveat := range s.job.Caveats {
		s.comment("CAVEAT: %s", caveat)
	}
	for _, caution := range s.job.Cautions {
		s.comment("FIRST: %s", caution)
	}
	if s.countKeys()[Restore] > largeCommit {
		s.comment("This file is long, and the server would do nothing else while dofile reads it. Run it like this:")
		s.comment("    %s", patientLoader)
	}
}

// describe tells the guards where a side comes from and where it may go.
func (s *script) describe(number int, from *side) {
	var sets, rows, mayRejoin []string
	nodes := []*timeline.Node{}
	for _, name := range s.job.Nodes {
		if node := s.node(name); node != nil && !s.job.Sharded {
			nodes = append(nodes, node)
		}
	}
	s.printf("\nsides[%d] = {\n    name = %s,\n", number, quote(from.name))
	if from.holder != nil {
		nodes = append(nodes, from.holder.Node)
		s.printf("    holder = %s, undoes = %t, replays = %t,\n", instance(from.holder), s.job.Undo, !s.job.Undo && !s.job.Sharded)
	}
	if from.holder == nil && !s.job.Sharded {
		s.printf("    equalizes = true,\n")
	}
	if from.target != nil {
		s.printf("    target = %s, target_vclock = {%s},\n", instance(from.target), vclockItems(from.target.End))
	}
	s.printf("    sharded = %t, known_until = {%s},\n", s.job.Sharded, vclocksBySet(from.judgedBy()))
	for _, node := range nodes {
		sets = append(sets, "["+quote(replicaSetUUID(node))+"] = true")
	}
	for _, h := range from.mayRejoin {
		mayRejoin = append(mayRejoin, instance(h))
	}
	for _, r := range from.awaited {
		rows = append(rows, fmt.Sprintf("{set = %s, origin = %d, from = %d, to = %d}", quote(r.replicaSet), r.Origin, r.From, r.To))
	}
	s.printf("    sets = {%s},\n    rows = {%s},\n    may_rejoin = {%s},\n}\n",
		strings.Join(phrase.Distinct(sets), ", "), strings.Join(rows, ", "), strings.Join(mayRejoin, ", "))
	for _, dropped := range from.dropped {
		s.printf("\ntable.insert(dropped_spaces, {side = %d, name = %s,\n    space = %s,\n    indexes = {\n", number, quote(dropped.Name), literal(dropped.Definition(), 0))
		for _, index := range dropped.Indexes {
			s.printf("        %s,\n", literal(index.Definition(), 0))
		}
		s.printf("}})\n")
	}
}

func instance(h *wal.History) string { return quote(h.Files()[0].Instance) }

// vclocksBySet says where some histories end, for each replica set.
func vclocksBySet(histories []*wal.History) string {
	ends := map[string]timeline.VClock{}
	for _, h := range histories {
		set := replicaSetUUID(h.Node)
		ends[set] = ends[set].Max(h.End)
	}
	var items []string
	for _, set := range slices.Sorted(maps.Keys(ends)) {
		items = append(items, fmt.Sprintf("[%s] = {%s}", quote(set), vclockItems(ends[set])))
	}
	return strings.Join(items, ", ")
}

func vclockItems(vclock timeline.VClock) string {
	var items []string
	for origin, lsn := range vclock {
		if lsn > 0 {
			items = append(items, fmt.Sprintf("[%d] = %d", origin, lsn))
		}
	}
	return strings.Join(items, ", ")
}

func (s *script) setApart(from *side) {
	titled := false
	for tx, unit := range from.units() {
		if !tx.cause.isApart() && (len(unit) == 0 || !unit[0].cause.isApart()) || s.listed > listedApart {
			continue
		}
		if !titled {
			s.printf("\n")
			s.comment("SET APART, never written by this script: side %q", from.name)
			titled = true
		}
		s.printf("--\n")
		if s.out.Write(s.appendRows(nil, tx)); len(unit) == 0 {
			status, reason := from.verdict(tx, nil)
			s.comment("    %s: %s", status, reason)
		}
		for i := 0; i < len(unit) && s.listed <= listedApart; i++ {
			k := &from.keys[unit[i].key]
			status, reason := from.verdict(tx, &unit[i])
			s.comment("    %s: %s %s: %s", status, from.spaceList[k.space].name, s.values.get(k.spelled), reason)
			s.comment("        was %s", s.stateText(unit[i].was))
			s.comment("        now %s", s.stateText(unit[i].now))
			if s.listed++; s.listed > listedApart {
				s.comment("More is set apart than is shown here; --format jsonl has all.")
			}
		}
	}
}

func (s *script) stateText(state stored) string {
	switch state {
	case unknown:
		return "unknown"
	case absent:
		return "absent"
	}
	return s.values.get(state).String()
}

func (s *script) appendRows(dst []byte, tx *transaction) []byte {
	for row := range bytes.Lines(s.values.get(tx.text)) {
		dst = appendComment(dst, "%s", bytes.TrimSpace(row))
	}
	if tx.text != unknown && tx.rows > quotedRows {
		dst = appendComment(dst, "and %s", phrase.Count(tx.rows-quotedRows, "more row"))
	}
	return dst
}

func (s *script) transactions(number int, from *side) {
	var previous *transaction
	for tx, unit := range from.units() {
		if len(unit) == 0 || unit[0].cause != restorable {
			continue
		}
		if previous == nil {
			s.printf("\n")
			s.comment("TO WRITE: side %q", from.name)
		}
		var rows []byte
		if tx != previous && s.batches < inlineBatches {
			rows = s.appendRows(nil, tx)
		}
		previous = tx
		s.transaction(from, append(rows, from.head(number, tx, unit)...), unit)
	}
	s.endBatch()
	s.chains += int32(len(from.keys))
}

// head opens a transaction's table.
func (s *side) head(number int, tx *transaction, unit []change) []byte {
	head := fmt.Appendf(nil, "{side = %d,", number)
	if s.holder == nil {
		return head
	}
	head = fmt.Appendf(head, " rows = {%d, %d, %d},", tx.Origin, tx.From, tx.To)
	// A tuple alone does not show how far a run got with a key that is written again.
	if !s.job.Undo || slices.ContainsFunc(unit, func(c change) bool { return s.keys[c.key].changes > 1 }) {
		head = fmt.Appendf(head, " mark = %q,", s.mark(tx, unit))
	}
	return head
}

// transaction adds a unit to the batch. One that is larger than a batch takes several to itself.
func (s *script) transaction(from *side, head []byte, unit []change) {
	keys, inParts := len(unit), from.inParts(unit)
	entries, unit := s.entries(from, unit)
	if len(unit) == 0 {
		if s.batch = fmt.Appendf(s.batch, "%s%s},\n", head, entries); len(s.batch) > batchSize {
			s.endBatch()
		}
		return
	}
	s.endBatch()
	for head = fmt.Appendf(head, " keys = %d, in_parts = %t,", keys, inParts); len(entries) > 0; head = []byte("{") {
		s.batch = fmt.Appendf(s.batch, "%s goes_on = %t,%s},\n", head, len(unit) > 0, entries)
		s.endBatch()
		entries, unit = s.entries(from, unit)
	}
}

// entries writes out the first changes of a unit, up to the size of a batch.
func (s *script) entries(from *side, unit []change) (text []byte, rest []change) {
	for ; len(unit) > 0 && len(text) < batchSize; unit = unit[1:] {
		c, k := &unit[0], &from.keys[unit[0].key]
		text = fmt.Appendf(text, "\n    {space = %s, key = %s, was = %s, now = %s",
			quote(from.spaceList[k.space].name), s.literal(k.spelled), s.literal(c.was), s.literal(c.now))
		if c.adds != unknown {
			text = fmt.Appendf(text, ", add = %s", additions(s.values.get(c.adds)))
		}
		if k.written > 1 {
			text = fmt.Appendf(text, ", chain = %d, last = %s", s.chains+c.key+1, s.literal(from.changes[k.lastWritten].now))
		}
		if from.holder == nil {
			if bucket := from.restores[k.first].Bucket; bucket > 0 {
				text = fmt.Appendf(text, ", bucket = %d", bucket)
			}
			if !s.job.Sharded && s.values.same(c.was, c.now) {
				text = append(text, ", rewrite = true"...)
			}
		}
		text = append(text, "},"...)
	}
	return text, unit
}

// additions is always a Lua list, however many rows there are.
func additions(rows wal.Value) string {
	var items []string
	for _, operations := range rows.Items() {
		items = append(items, literal(operations, 0))
	}
	return "{" + strings.Join(items, ", ") + "}"
}

func (s *script) literal(state stored) string {
	switch state {
	case unknown:
		return "UNKNOWN"
	case absent:
		return "ABSENT"
	}
	return literal(s.values.get(state), 0)
}

func (s *script) endBatch() {
	if len(s.batch) == 0 {
		return
	}
	if s.batches++; s.batches <= inlineBatches {
		s.printf("batch(function() return {\n%s} end)\n", s.batch)
	} else {
		s.printf("-->> batch\n")
		for line := range bytes.Lines(s.batch) {
			s.printf("--> %s", line)
		}
		s.printf("-->> end\n")
	}
	s.batch = s.batch[:0]
}
