package logtext

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/replforensics/replforensics/parsers/scan"
)

// dropNotice is how journald and rsyslog say that their rate limit dropped messages.
var dropNotice = regexp.MustCompile(`Suppressed \d+ messages(?: from (?:\S*/)?([\w-]+))?|messages lost due to rate-limiting|(?:lost \d+|begins? to drop) messages.* due to rate-limiting`)

// Drop is a collector's notice that it dropped messages.
type Drop struct {
	Line  int
	Label []byte // of the host, if the notice has one
}

// Drops returns the notices in a block, but not those about another program whose lines it has.
func Drops(block []byte, firstLine int, records []Record) (drops []Drop) {
	if !scan.Contains(block, "Suppressed ") && !scan.Contains(block, "rate-limiting") {
		return nil
	}
	number := firstLine - 1
	for line := range bytes.Lines(block) {
		if number++; !scan.Contains(line, " messages") {
			continue
		}
		notice := dropNotice.FindSubmatch(line)
		if notice == nil || isOtherProgram(notice[1], block, records) {
			continue
		}
		from, _ := peelOrigin(line)
		if from.depth == 0 {
			from.text = line
		}
		peel(from.text, &from.origin)
		drops = append(drops, Drop{number, bytes.Clone(from.label)})
	}
	return drops
}

// EndsInUnit reports whether a record ends as journald's notice does, which "journalctl -o cat" prints without a prefix.
func EndsInUnit(records []Record) bool {
	for i := range records {
		if bytes.HasSuffix(records[i].Text, []byte(".service")) {
			return true
		}
	}
	return false
}

func isOtherProgram(unit, block []byte, records []Record) bool {
	return len(unit) > 0 && scan.Contains(block, " "+string(unit)+"[") &&
		!slices.ContainsFunc(records, func(r Record) bool { return bytes.HasPrefix(r.Program, unit) })
}

// IsCut reports whether a record in JSON lacks its end, or is followed by a line that does.
func (r *Record) IsCut() bool {
	if r.Headless || !scan.HasPrefix(r.Text, "{") || r.Text[len(r.Text)-1] == '}' {
		return false
	}
	open := false
	for line := range bytes.Lines(r.Text) {
		starts := scan.HasPrefix(line, `{"`)
		if starts && open {
			return true
		}
		open = (open || starts) && !bytes.HasSuffix(bytes.TrimRight(line, " \t\n,"), []byte("}"))
	}
	return open
}
