package unwrap

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/parsers/scan"
)

// Member is a file with all its wrapping removed.
type Member struct {
	Path       string // "!" separates an archive from its member
	Size       int64  // as found, before decompression; zero if unknown
	Compressed bool
	*bufio.Reader

	found io.Reader
	hash  hash.Hash
}

// SHA256 returns the hash of the bytes found at Path, so a compressed file's
// own. It ends the reading of the member.
func (m *Member) SHA256() string {
	_, _ = io.Copy(io.Discard, m.found) // a failure has already been met through Read
	return fmt.Sprintf("%x", m.hash.Sum(nil))
}

// Walker opens files, through any archives and compression. It is for one goroutine.
type Walker struct {
	Limits Limits
	// Visit gets each member. Its error ends the walk.
	Visit func(*Member) error
	// Fault gets each part that could not be opened.
	Fault func(path string, err error)
	// Progress, if set, gets the number of bytes of each read from the file.
	Progress func(bytes int)

	ctx     context.Context
	budget  budget
	stopped error
}

// Walk returns only the error of Visit or of ctx.
func (w *Walker) Walk(ctx context.Context, file File) error {
	w.ctx, w.budget, w.stopped = ctx, budget{ratio: w.Limits.Expansion}, nil
	opened, err := file.Open()
	if err != nil {
		w.Fault(file.Path, withoutPath(err))
		return nil
	}
	defer opened.Close()
	source := &packedReader{opened, w}
	var random io.ReaderAt
	if _, ok := opened.(io.ReaderAt); ok && file.Size > 0 {
		random = source
	}
	w.enter(file.Path, file.Size, source, random, 0)
	if w.stopped != nil {
		return w.stopped
	}
	return ctx.Err()
}

func (w *Walker) done() bool { return w.stopped != nil || w.ctx.Err() != nil || w.budget.spent() }

const (
	sniffSize  = 512
	bufferSize = 32 << 10
)

// enter reads one file or archive member. If random is set, it reads the same bytes as r.
func (w *Walker) enter(name string, size int64, r io.Reader, random io.ReaderAt, depth int) {
	member := &Member{Path: name, Size: size, hash: sha256.New()}
	member.found = io.TeeReader(&stickyReader{r: r}, member.hash)
	member.Reader = bufio.NewReaderSize(member.found, bufferSize)
	if err := w.unwrap(member, random, depth); err != nil {
		w.Fault(name, withoutPath(err))
	}
}

func isZip(head []byte) bool { return scan.HasPrefix(head, zipMemberMagic) }
func isTar(head []byte) bool { return len(head) == sniffSize && scan.HasPrefix(head[257:], "ustar") }

func isPacked(head []byte) bool { return decompressorFor(head) != nil || isZip(head) || isTar(head) }

func (w *Walker) unwrap(member *Member, random io.ReaderAt, depth int) error {
	head, err := member.Peek(sniffSize)
	if len(head) == 0 && !errors.Is(err, io.EOF) {
		return err
	}
	if kind := unsupportedArchive(head); kind != "" {
		return fmt.Errorf("%s archives are not supported; unpack it first", kind)
	}
	switch {
	case !isPacked(head):
		w.stopped = w.Visit(member)
		return nil
	case depth >= w.Limits.Depth:
		return fmt.Errorf("archives are nested more than %d deep; raise --max-depth to read on", w.Limits.Depth)
	case isTar(head):
		return w.walkTar(member, depth+1)
	case isZip(head):
		return w.walkZip(member, random, depth+1)
	}
	unpacked, err := decompressorFor(head)(member.Reader)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	member.Compressed = true
	member.Reader = bufio.NewReaderSize(&stickyReader{r: &unpackedReader{unpacked, w}}, bufferSize)
	return w.unwrap(member, nil, depth+1)
}

func (w *Walker) walkTar(archive *Member, depth int) error {
	counted := &tailReader{r: archive}
	members, linked := tar.NewReader(counted), false
	for last := "its start"; !w.done(); {
		header, err := members.Next()
		if errors.Is(err, io.EOF) && counted.endsInZeros {
			// A compressed tar has its checksum at the very end.
			_, err = io.Copy(io.Discard, archive)
			return err
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("the archive breaks off after %s: %w", last, err)
		}
		last = "member " + storable(header.Name)
		if header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse {
			w.enterMember(archive.Path, header.Name, header.Size, &unpackedReader{members, w}, depth)
		}
		if header.Typeflag == tar.TypeLink && !linked {
			linked = true
			w.Fault(archive.Path, HarmlessError("hard links, such as "+last+", are read only under their first name; unpack the archive to have them in every folder"))
		}
	}
	return w.budget.err()
}

func (w *Walker) enterMember(archive, name string, size int64, r io.Reader, depth int) {
	name = path.Clean(strings.ReplaceAll(storable(name), `\`, "/"))
	if isJunk(name) {
		return
	}
	if slices.Contains(strings.Split(name, "/"), "..") {
		w.Fault(archive+"!"+name, HarmlessError("the name points outside the archive; it was read in place, but do not unpack it"))
	}
	w.enter(archive+"!"+name, size, r, nil, depth)
}
