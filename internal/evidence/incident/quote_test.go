package incident_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/timeline"
)

func TestQuotesOfManyFilesInAnyOrder(t *testing.T) {
	const count = 20
	files := map[string]string{}
	for n := range count {
		files[fmt.Sprintf("%02d.log", n)] = logOf("2026-03-02 09:00:00 4711 a", fmt.Sprintf("2026-03-02 09:00:01 4711 word%02d", n)) + "and more\n"
	}
	in := inmemory.Open(t, files)
	for turn := range 5 * count {
		n := turn * turn / 3 % count
		if got := in.Quote(timeline.Place{Source: in.Sources()[n], Line: 2}); !strings.HasSuffix(got, fmt.Sprintf("word%02d\nand more", n)) {
			t.Fatalf("file %d: got %q", n, got)
		}
	}
}
