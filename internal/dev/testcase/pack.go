package testcase

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// must is for writes to memory, which fail only through a mistake in a test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func packed[W io.Closer](open func(io.Writer) W, fill func(W)) []byte {
	var out bytes.Buffer
	w := open(&out)
	fill(w)
	must(0, w.Close())
	return out.Bytes()
}

// Zip packs the files into a zip archive.
func (tree Tree) Zip() []byte {
	return packed(zip.NewWriter, func(w *zip.Writer) {
		for path, content := range tree.Sorted() {
			must(must(w.Create(path)).Write(content))
		}
	})
}

// Tar packs the files into a tar archive.
func (tree Tree) Tar() []byte {
	return packed(tar.NewWriter, func(w *tar.Writer) {
		for path, content := range tree.Sorted() {
			must(0, w.WriteHeader(&tar.Header{Name: path, Size: int64(len(content)), Mode: 0o644}))
			must(w.Write(content))
		}
	})
}

// Gzip compresses content.
func Gzip(content []byte) []byte {
	return packed(gzip.NewWriter, func(w *gzip.Writer) { must(w.Write(content)) })
}

var zstdEncoder = must(zstd.NewWriter(nil, zstd.WithZeroFrames(true)))

// Zstd compresses content.
func Zstd(content []byte) []byte { return zstdEncoder.EncodeAll(content, nil) }

// Xz compresses content.
func Xz(content []byte) []byte {
	open := func(w io.Writer) *xz.Writer { return must(xz.WriterConfig{DictCap: 1 << 16}.NewWriter(w)) }
	return packed(open, func(w *xz.Writer) { must(w.Write(content)) })
}

// Gunzipped returns the files with those in gzip unpacked.
func (tree Tree) Gunzipped() Tree {
	plain := Tree{}
	for path, content := range tree {
		if r, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content = must(io.ReadAll(r))
			path = strings.TrimSuffix(path, ".gz")
		}
		plain[path] = content
	}
	return plain
}

// banner is what cbcollect_info puts above a log.
var banner = regexp.MustCompile(`^=+\n.*\n.*\n=+\n(\d{4}-)`)

// Unpacked is Gunzipped with the members of zip files in their place, and logs as their servers wrote them.
func (tree Tree) Unpacked() Tree {
	plain := Tree{}
	for path, content := range tree.Gunzipped() {
		archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			plain[path] = content
			continue
		}
		for _, member := range archive.File {
			if !member.FileInfo().IsDir() {
				plain[member.Name] = banner.ReplaceAll(must(io.ReadAll(must(member.Open()))), []byte("$1"))
			}
		}
	}
	return plain
}
