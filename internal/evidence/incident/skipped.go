package incident

import (
	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// skippedFiles are the files in no known format.
type skippedFiles struct {
	report.Skipped
	logs      []string            // named like a log
	emptyLogs map[string][]string // by folder
}

func (s *skippedFiles) add(file *index.File) {
	const examples = 5
	s.Files += file.SkippedFiles
	s.Bytes += file.SkippedBytes
	s.Examples = append(s.Examples, file.SkippedPaths[:min(examples-len(s.Examples), len(file.SkippedPaths))]...)
	s.logs = append(s.logs, file.SkippedLogs...)
	for _, path := range file.EmptyLogs {
		s.emptyLogs[timeline.FolderOf(path)] = append(s.emptyLogs[timeline.FolderOf(path)], path)
	}
}

func (s *skippedFiles) emptyLogsOf(node *timeline.Node) (paths []string) {
	seen := map[string]bool{}
	for _, stream := range node.Streams {
		if folder := timeline.FolderOf(stream.Source.Path); !seen[folder] {
			seen[folder], paths = true, append(paths, s.emptyLogs[folder]...)
		}
	}
	return paths
}

// warnOfSkippedLogs counts a skipped file as unread if it bears the name of a
// log that was recognised, as another rotation or another node's log does.
func (in *Incident) warnOfSkippedLogs() {
	if len(in.skipped.logs) == 0 {
		return
	}
	recognised := map[string]bool{}
	for _, source := range in.sources {
		if stream := source.closingStream(); stream != nil && !stream.Side {
			recognised[ingest.LogName(source.Path)] = true
		}
	}
	for _, path := range in.skipped.logs {
		if recognised[ingest.LogName(path)] {
			in.faults = append(in.faults, fault{path: path, message: "not read: it is named like a log, but is in no known format", lost: true})
		}
	}
}
