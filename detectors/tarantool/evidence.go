package tarantool

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// argument is detectors.Steps, with the citations that are particular to Tarantool.
type argument detectors.Steps

// cite adds a step and returns its number, or 0 if there is nothing at the place to cite.
func (a *argument) cite(at timeline.Place, format string, args ...any) int {
	return (*detectors.Steps)(a).Add(at, fmt.Sprintf(format, args...))
}

// citeHeader cites the vclock at which a file starts.
func (a *argument) citeHeader(h *wal.History, file *timeline.WALFile, format string, args ...any) int {
	step := a.cite(h.HeaderPlace(file), format, args...)
	(*a)[step-1].Text = "VClock: " + file.Start.String()
	return step
}

// citeEnd shows how far a history goes.
func (a *argument) citeEnd(h *wal.History) int {
	files := h.Files()
	return a.citeHeader(h, files[len(files)-1], "the files of %s end at %v", h.Name(), h.End.Replicated())
}

// link says which steps led to one. Those that were never added are passed over.
func (a argument) link(step int, because ...int) int {
	if step > 0 {
		a[step-1].Because = slices.DeleteFunc(because, func(number int) bool { return number == 0 })
	}
	return step
}

func bandOf(s wal.Span, condition detectors.Condition, label string) []detectors.Band {
	if s.Rows() == 0 {
		return nil
	}
	return []detectors.Band{{From: int64(s.From), To: int64(s.To) + 1, Condition: condition, Label: label}}
}

// leadUp is a band of shared history before a span, long enough to be seen beside it.
func leadUp(s wal.Span) []detectors.Band {
	return bandOf(wal.Span{Origin: s.Origin, From: max(1, s.From-max(s.Rows()/2, 5)), To: s.From - 1}, detectors.Intact, "shared history")
}

func writesOf(s wal.Span, node *timeline.Node, side string) detectors.Writes {
	return detectors.Writes{Node: node.Name, Side: side, Origin: s.Origin, From: s.From, To: s.To}
}

func forkPicture(author *timeline.Node, caption string, rows ...detectors.PictureRow) *detectors.Picture {
	return &detectors.Picture{Shape: detectors.Fork, Caption: caption, Axis: "LSN of " + author.Name, Rows: rows}
}

func verdictOf(proven bool) detectors.Verdict {
	if proven {
		return detectors.Confirmed
	}
	return detectors.Suspected
}

// nextCommand compares the xlogs if there are any, and shows the logs otherwise.
func (s *replicaSet) nextCommand(findingID string) []string {
	if len(s.Histories) > 1 {
		return []string{"xlog", "diff"}
	}
	return []string{"timeline", "--around", findingID}
}

func versionSeen(nodes ...*timeline.Node) string {
	for _, node := range nodes {
		if node.Version != "" {
			return fmt.Sprintf("%s runs Tarantool %s.", node.Name, node.Version)
		}
	}
	return ""
}

// What every signature here asks for.
var (
	collectWAL = detectors.Collection{
		What:    "all xlogs and snapshots",
		From:    "every node of the replica set, masters last",
		Command: "tar czf $(hostname)-wal.tgz /var/lib/tarantool",
	}
	collectLogs = detectors.Collection{
		What:    "the text log since before the last restart",
		From:    "every node of the replica set",
		Command: "tar czf $(hostname)-logs.tgz /var/log/tarantool",
	}
)

func issue(number int) string {
	return fmt.Sprintf("https://github.com/tarantool/tarantool/issues/%d", number)
}
