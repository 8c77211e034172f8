package tarantool

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
)

// The errors below read the same in a log and in box.info.

// How two of them begin.
const (
	GapText        = "Missing .xlog file between LSN"
	SplitBrainText = "Split-Brain discovered"
)

// ErrorOf returns the event that a log would give for a message of box.info, or nil if it has none of its own.
func ErrorOf(message string, reader Reader, link Link) timeline.Payload {
	switch CauseOf("", message) {
	case MissingXlog:
		if gap := (WALGap{Link: link, Reader: reader}); gap.Read(message) {
			return gap
		}
	case TwoLeaders:
		return SplitBrain{Link: link, Reason: SplitBrainReason(message)}
	case Duplicate:
		return ApplierErrorOf(link, DuplicateKey, message)
	}
	return nil
}

// The quotes are single up to 2.7 and double since; early 1.6 names no space.
var duplicateKey = regexp.MustCompile(`in unique index ['"](.*?)['"](?: in space ['"](.*?)['"])?`)

// ApplierErrorOf takes the index and the space from the text of a duplicate key.
func ApplierErrorOf(link Link, code, text string) ApplierError {
	failure := ApplierError{Link: link, Code: code, Text: text}
	if code == DuplicateKey {
		if names := duplicateKey.FindStringSubmatch(text); names != nil {
			failure.Index, failure.Space = names[1], names[2]
		}
	}
	return failure
}

// SplitBrainReason returns the rest of the line, less the error's fields that releases from 3.5 add.
func SplitBrainReason(message string) string {
	_, reason, _ := strings.Cut(message, SplitBrainText+": ")
	reason, _, _ = strings.Cut(reason, "\n")
	if fields := strings.LastIndex(reason, ` {"type":"`); fields >= 0 {
		reason = reason[:fields]
	}
	return strings.TrimSpace(reason)
}

// Read takes the vclocks from: Missing .xlog file between LSN 113 {1: 113} and 207 {1: 207}.
func (e *WALGap) Read(message string) bool {
	_, rest, ok := strings.Cut(message, GapText)
	for _, clock := range []*timeline.VClock{&e.Have, &e.Next} {
		_, opened, _ := strings.Cut(rest, "{")
		components, after, closed := strings.Cut(opened, "}")
		ok, rest = ok && closed, after
		for component := range strings.FieldsFuncSeq(strings.TrimSpace(components), func(r rune) bool { return r == ',' }) {
			name, value, _ := strings.Cut(component, ":")
			id, badID := strconv.ParseUint(strings.TrimSpace(name), 10, 8)
			lsn, badLSN := strconv.ParseUint(strings.TrimSpace(value), 10, 63)
			if badID != nil || badLSN != nil || id >= uint64(len(clock)) {
				return false
			}
			clock[id] = timeline.LSN(lsn)
		}
	}
	return ok
}
