package interval

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListAnswersAsAScanDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var list List[int, [2]int]
	var all [][2]int
	for count := range 700 {
		from := random.IntN(count + 20)
		to := from + random.IntN(12) - 2
		want := slices.DeleteFunc(slices.Clone(all), func(item [2]int) bool { return item[0] > to || item[1] < from })
		if got := slices.Collect(list.Overlapping(from, to)); !slices.Equal(got, want) {
			t.Fatalf("of %d items, %v overlap %d to %d, want %v", count, got, from, to, want)
		}
		if first, found := list.First(from, to); found != (len(want) > 0) || found && first != want[0] {
			t.Fatalf("the first of %v is %v, %t", want, first, found)
		}
		slices.Reverse(want)
		if got := slices.Collect(list.Backward(from, to)); !slices.Equal(got, want) {
			t.Fatalf("backward: %v, want %v", got, want)
		}
		start := count + random.IntN(40) - 30
		item := [2]int{start, start + random.IntN(10) - 1}
		all = append(all, item)
		list.Add(item[0], item[1], item)
	}
}
