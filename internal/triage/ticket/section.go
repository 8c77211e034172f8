package ticket

import (
	"bufio"
	"errors"
	"io"
	"os"
)

// diskFile opens its file for each read, so that the attachments of tickets
// that wait for a worker hold neither memory nor descriptors.
type diskFile string

func (f diskFile) ReadAt(buffer []byte, offset int64) (int, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return 0, withoutPath(err)
	}
	defer file.Close()
	return file.ReadAt(buffer, offset)
}

// section is a stretch of a file.
type section struct {
	data         io.ReaderAt
	offset, size int64
	line         int // the number of its first line
}

func (s section) reader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(s.data, s.offset, s.size), int(min(s.size+1, 64<<10)))
}

// head returns the first bytes of s, at most limit.
func (s section) head(limit int64) ([]byte, error) {
	head := make([]byte, min(s.size, limit))
	_, err := io.ReadFull(io.NewSectionReader(s.data, s.offset, s.size), head)
	return head, err
}

// after returns what follows the first bytes of s, which hold so many lines.
func (s section) after(bytes int64, lines int) section {
	return section{s.data, s.offset + bytes, s.size - bytes, s.line + lines}
}

// split cuts s at the lines that isDivider accepts, and drops them. The first
// piece is what precedes the first divider. Of a long line it sees the start.
func (s section) split(isDivider func(line, following []byte) bool) ([]section, error) {
	var pieces []section
	var line []byte
	reader, piece, rest := s.reader(), s, s
	for rest.size > 0 {
		chunk, err := reader.ReadSlice('\n')
		line = append(line[:0], chunk...)
		length := int64(len(chunk))
		for errors.Is(err, bufio.ErrBufferFull) {
			chunk, err = reader.ReadSlice('\n')
			length += int64(len(chunk))
		}
		if err != nil && (length == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		following, _ := reader.Peek(int(min(rest.size-length, 80))) // a failure shows at the next read
		start := rest.offset
		if rest = rest.after(length, 1); isDivider(line, following) {
			piece.size = start - piece.offset
			pieces, piece = append(pieces, piece), rest
		}
	}
	return append(pieces, piece), nil
}
