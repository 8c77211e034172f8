package unwrap

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

func walk(t *testing.T, content []byte) (members map[string]string, faults int) {
	members = map[string]string{}
	walker := Walker{
		Limits: DefaultLimits,
		Fault:  func(string, error) { faults++ },
		Visit: func(member *Member) error {
			text, err := io.ReadAll(io.LimitReader(member, 1<<20))
			if members[member.Path] = string(text); err != nil {
				faults++
			}
			return nil
		},
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	if err := walker.Walk(context.WithoutCancel(t.Context()), File{Path: "in", Open: open}); err != nil {
		t.Fatal(err)
	}
	return members, faults
}

var sample = testcase.Tree{"a.log": []byte("first file\n"), "b/c.log.gz": testcase.Gzip([]byte("second file\n"))}

func archives() [][]byte {
	return [][]byte{sample.Zip(), sample.Tar(), testcase.Gzip(sample.Tar()), testcase.Zstd(sample.Zip()), testcase.Xz(sample.Tar())}
}

func TestACutArchiveIsWholeOrFaulty(t *testing.T) {
	const longestMagic = 512 // less than that is not known for an archive
	for kind, archive := range archives() {
		for size := len(archive); size >= min(longestMagic, len(archive)/8); size -= 7 {
			members, faults := walk(t, archive[:size])
			whole := members["in!a.log"] == "first file\n" && members["in!b/c.log.gz"] == "second file\n"
			if _, plain := members["in"]; !whole && faults == 0 && !plain || size == len(archive) && (!whole || faults > 0) {
				t.Fatalf("archive %d cut at %d of %d: %q with %d faults", kind, size, len(archive), members, faults)
			}
		}
	}
}

func FuzzWalk(f *testing.F) {
	for _, archive := range archives()[:4] { // xz is the library's alone, and slow to start
		f.Add(archive)
		f.Add(archive[:len(archive)*2/3])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		members, _ := walk(t, content)
		for path := range members {
			if path != "in" && path[:3] != "in!" {
				t.Errorf("member %q is outside its archive", path)
			}
		}
	})
}

func TestHardLinksAreNamedOnce(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range []tar.Header{{Name: "a"}, {Name: "b", Linkname: "a", Typeflag: tar.TypeLink}, {Name: "c", Linkname: "a", Typeflag: tar.TypeLink}} {
		if err := w.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if members, faults := walk(t, archive.Bytes()); len(members) != 1 || faults != 1 {
		t.Errorf("%d members and %d faults", len(members), faults)
	}
}
