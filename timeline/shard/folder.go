package shard

import (
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/lucene"
)

// FolderOf returns the folder that a file describes or belongs to: a shard's,
// an index's or a node's. Archives count as folders.
func FolderOf(file *timeline.Stream) string {
	folder := path.Join(file.Source.Folder, timeline.FolderOf(file.Source.Path))
	if slices.Contains([]string{"index", "translog", "_state"}, strings.ToLower(path.Base(folder))) {
		return path.Dir(folder)
	}
	return folder
}

var packing = regexp.MustCompile(`\.(gz|zst|xz|bz2|lz4)$`)

// nameOf returns the name of a file as OpenSearch wrote it, in lower case.
func nameOf(file *timeline.Stream) string {
	return packing.ReplaceAllString(strings.ToLower(timeline.NameOf(file.Source.Path)), "")
}

var numbered = regexp.MustCompile(`-(\d+)\.`)

// generationOf returns the number in a name such as state-4.st, or -1.
func generationOf(file *timeline.Stream) int64 {
	if digits := numbered.FindStringSubmatch(nameOf(file)); digits != nil {
		if n, err := strconv.ParseInt(digits[1], 10, 64); err == nil {
			return n
		}
	}
	return -1
}

func headerOf(file *timeline.Stream) lucene.Header {
	header, _ := lucene.ParseHeader(file.Binary.Head) // which is why the file was recognised
	return header
}

func checkFooter(file *timeline.Stream) error {
	return lucene.CheckFooter(file.Binary.Tail, file.Binary.CRC)
}

// read decodes a file that passes its checksum.
func read[T any](files timeline.OpenFiles, file *timeline.Stream, decode func(*io.SectionReader) (T, error)) (value T, err error) {
	if err := checkFooter(file); err != nil {
		return value, err
	}
	bytes, err := files.Bytes(file)
	if err != nil {
		return value, err
	}
	return decode(bytes)
}

// Find returns the copies of shards among the files of some nodes. It reads no segment's content.
func Find(nodes []*timeline.Node, files timeline.OpenFiles) (copies []*Copy) {
	indices := map[string]*Index{} // by uuid
	for _, node := range nodes {
		folders := map[string][]*timeline.Stream{}
		for _, file := range node.Streams {
			if file.Binary != nil {
				folders[FolderOf(file)] = append(folders[FolderOf(file)], file)
			}
		}
		own := map[string]*Index{} // by folder, in which an index comes before its shards
		for _, folder := range slices.Sorted(maps.Keys(folders)) {
			if index := indexIn(folders[folder], files); index != nil {
				uuid := index.Setting("index.uuid")
				if own[folder] = index; indices[uuid] == nil || indices[uuid].Version < index.Version {
					indices[uuid] = index
				}
			} else if c := readCopy(folder, folders[folder], files); c != nil {
				c.Node, c.Index = node, own[path.Dir(folder)]
				copies = append(copies, c)
			}
		}
	}
	for _, c := range copies {
		if c.IndexUUID == "" && c.Index != nil {
			c.IndexUUID = c.Index.Setting("index.uuid")
		} else if c.IndexUUID == "" {
			c.IndexUUID = path.Base(path.Dir(c.Folder))
		}
		if c.Index == nil {
			c.Index = indices[c.IndexUUID]
		}
	}
	for _, c := range copies {
		c.findNumber(copies)
	}
	return copies
}

func indexIn(folder []*timeline.Stream, files timeline.OpenFiles) (index *Index) {
	for _, file := range folder {
		if headerOf(file).Codec != lucene.StateCodec {
			return nil
		}
		// Any other state file is not an index's, and a damaged one leaves the index without a name.
		if found, _ := read(files, file, readIndex); found != nil && (index == nil || found.Version > index.Version) {
			index, found.File = found, file
		}
	}
	return index
}

// findNumber works out the shard of a folder that was renamed.
func (c *Copy) findNumber(others []*Copy) {
	if c.Number >= 0 {
		return
	}
	if c.Index != nil {
		for number := range c.Index.Terms {
			if len(c.Index.Terms) == 1 || slices.Contains(c.Index.InSync[number], c.Allocation) {
				c.Number = number
				return
			}
		}
	}
	for _, other := range others {
		if other.Number >= 0 && other.IndexUUID == c.IndexUUID && (c.History != "" && other.History == c.History || c.sharesSegment(other)) {
			c.Number = other.Number
			return
		}
	}
}
