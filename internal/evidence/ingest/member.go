package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

const (
	sniffSize       = 16 << 10
	skippedExamples = 5
)

// readMember stores a member if it is in a known format, and otherwise counts it as skipped.
func (r *run) readMember(ctx context.Context, member *unwrap.Member, file *index.File) error {
	source := index.Source{ID: index.SourceID(rand.Uint64()), Path: member.Path}
	store := r.storeText
	head, _ := member.Peek(sniffSize)
	isPlaceholder := len(head) == 0 && shardPlaceholder.MatchString(timeline.NameOf(member.Path))
	isEmpty := len(head) < sniffSize && len(bytes.TrimSpace(head)) == 0
	if xlog.Sniff(head) {
		store = r.storeWAL
	} else if binaryFormat(head) != nil {
		store = func(ctx context.Context, member *unwrap.Member, source *index.Source) (bool, error) {
			return r.storeBinary(ctx, file, member, source)
		}
	}
	recognised, err := store(ctx, member, &source)
	switch {
	case errors.Is(err, errUnknownLayout):
		file.Faults = append(file.Faults, faultOf(member.Path, err))
		return nil
	case err != nil:
		return err
	case recognised:
		source.SHA256 = member.SHA256()
		file.Sources = append(file.Sources, source)
		return nil
	}
	if err := whyUnreadable(member); err != nil {
		file.Faults = append(file.Faults, faultOf(member.Path, err))
		return nil
	}
	if isPlaceholder {
		return nil
	}
	for _, fault := range source.Faults {
		fault.Lost = false // nothing says that the file was ours
		file.Faults = append(file.Faults, fault)
	}
	file.SkippedFiles++
	file.SkippedBytes += member.Size
	if len(file.SkippedPaths) < skippedExamples {
		file.SkippedPaths = append(file.SkippedPaths, member.Path)
	}
	switch {
	case LogName(member.Path) == "":
	case isEmpty:
		file.EmptyLogs = append(file.EmptyLogs, member.Path)
	default:
		file.SkippedLogs = append(file.SkippedLogs, member.Path)
	}
	return nil
}

// LogName returns what the names of a log's rotations, and of numbered nodes' logs,
// have in common: db.log for db-2.log.1.gz. It is empty for a file not named like a log.
func LogName(file string) string {
	parts := logName.FindStringSubmatch(strings.ToLower(timeline.NameOf(file)))
	if parts == nil {
		return ""
	}
	return numbering.ReplaceAllString(parts[1], "")
}

var (
	// Every shard folder has a lock, and a running one has segment files that are still empty.
	shardPlaceholder = regexp.MustCompile(`\.lock$|^_[\da-z]+[._]`)

	logName         = regexp.MustCompile(`^(.*\.(?:log|out)|.*_server\.json|syslog|messages)(?:$|[-._\d])`)
	numbering       = regexp.MustCompile(`[-_\d]+`)
	walName         = regexp.MustCompile(`(?i)(\.xlog|^\d+\.snap)(\.(gz|zst|xz|bz2))?$`)
	archiveName     = regexp.MustCompile(`(?i)\.(gz|tgz|zip|tar|zst|xz|bz2)$`)
	archivePartName = regexp.MustCompile(`(?i)\.(gz|tgz|zip|tar|zst|xz|bz2|7z)[._-]?(part[._-]?)?([a-c][a-z]{1,2}|0\d{1,3})$|\.z\d\d$`)
)

// whyUnreadable tells an unrelated file from one whose start is damaged beyond recognition.
func whyUnreadable(member *unwrap.Member) error {
	const checksumReach = 1 << 20 // a packed member shows damage only where it ends
	if _, err := io.CopyN(io.Discard, member, checksumReach); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch name := timeline.NameOf(member.Path); {
	case walName.MatchString(name):
		return errors.New("it is named like a WAL file, but does not start like one")
	case archivePartName.MatchString(name):
		return errors.New("it is named like a part of an archive; join all parts in order with cat, and give the whole")
	case archiveName.MatchString(name) && !member.Compressed:
		return errors.New("it is named like an archive, but does not start like one")
	}
	return nil
}

// ownReport matches the start of our own output, which users save beside the
// logs. The records that it quotes would pass for those of another node.
var ownReport = regexp.MustCompile(`^(# Root-cause report\s+## |\d+ confirmed, \d+ suspected |(DATA [A-Z]+|STALLED|BEHIND) +\S|` +
	`<!doctype html>\s*<html lang="en" data-generator="replforensics">|\{\s*"schema": ?\d+,\s*"(data|findings|tickets)":|` +
	`TIME \(\S+\) +NODE +LEVEL |datetime,timestamp,timestamp_desc,|\{"datetime":[^,]*,"timestamp":[^,]*,"timestamp_desc":)`)

// textOf returns a member as UTF-8, or nil if it is no text to read.
func textOf(member *unwrap.Member) io.Reader {
	skipHole(member)
	text := member.Reader
	// The decoder copies every byte twice, and changes nothing that starts in ASCII.
	if first, _ := text.Peek(1); len(first) > 0 && first[0] >= utf8.RuneSelf {
		text = bufio.NewReaderSize(transform.NewReader(member, unicode.BOMOverride(transform.Nop)), sniffSize)
	}
	head, _ := text.Peek(sniffSize)
	const recordsAmidNoise = 3
	if len(head) == 0 || ownReport.Match(head) || isBinary(head) && len(new(logtext.Splitter).Split(bytes.Clone(head), 1)) < recordsAmidNoise {
		return nil
	}
	return text
}

// skipHole steps over the zero bytes with which a log starts after logrotate's
// copytruncate. In a plain file that is not named as a log it soon gives up.
func skipHole(member *unwrap.Member) {
	reach := int64(1 << 20)
	if member.Compressed || strings.Contains(strings.ToLower(path.Base(member.Path)), "log") {
		reach = math.MaxInt64
	}
	for zeros := sniffSize; zeros == sniffSize && reach > 0; reach -= sniffSize {
		head, _ := member.Peek(sniffSize)
		if zeros = len(head); bytes.Count(head, []byte{0}) < zeros {
			zeros -= len(bytes.TrimLeft(head, "\x00"))
		}
		_, _ = member.Discard(zeros) // they are in the buffer
	}
}

func isBinary(head []byte) bool {
	controls := 0
	for _, c := range head {
		if c < '\t' || c > '\r' && c < '\x1b' {
			controls++
		}
	}
	return controls > len(head)/32
}
