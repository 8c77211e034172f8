package incident

import (
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/parsers/collected"
	"github.com/replforensics/replforensics/timeline/plain"
)

// applyCollectNotes gives the files of each collect script's archive what the
// script noted of them. The notes themselves are no evidence, and leave the sources.
func (in *Incident) applyCollectNotes() error {
	for _, notes := range in.sources {
		if !notes.isCollectNotes() {
			continue
		}
		read, err := collected.Read(ingest.ReadStored(in.index, notes.stored))
		if err != nil {
			return err
		}
		folder := notes.Path[:strings.LastIndexAny(notes.Path, "/!")+1]
		for _, source := range in.sources {
			if below, ok := strings.CutPrefix(source.Path, folder); ok && (folder != "" || source.Folder == notes.Folder && source.Collected == nil) {
				source.Collected = read.Of("/" + below)
			}
		}
		for _, step := range read.Failed {
			in.faults = append(in.faults, fault{path: notes.Path, message: "a step of the collect script failed: " + plain.Quoted(step)})
		}
		for _, path := range read.Unread {
			in.faults = append(in.faults, fault{path: folder + strings.TrimPrefix(path, "/"), message: "the collect script could not read it", lost: true})
		}
	}
	in.sources = slices.DeleteFunc(in.sources, (*source).isCollectNotes)
	return nil
}

func (s *source) isCollectNotes() bool {
	return len(s.Streams) > 0 && s.Streams[0].Format == collected.Document.Name
}
