package detectors_test

import (
	"slices"
	"testing"

	"github.com/replforensics/replforensics/detectors"
)

func TestInParallelKeepsTheOrderAndPassesOnAPanic(t *testing.T) {
	share := func(n int) int { return 12 / n }
	if got := detectors.InParallel([]int{1, 2, 3, 4, 6}, share); !slices.Equal(got, []int{12, 6, 4, 3, 2}) {
		t.Errorf("got %v", got)
	}
	defer func() {
		if recover() == nil {
			t.Error("the panic is lost")
		}
	}()
	detectors.InParallel([]int{1, 0, 0, 0, 2}, share)
}
