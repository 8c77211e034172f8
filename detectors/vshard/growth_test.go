package vshard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/waltest"
)

// shape is the size of a cluster in which a stale replica was promoted, and buckets were lost too.
type shape struct{ buckets, replicasets, restarts, surpluses, hours int }

func (size shape) files() testcase.Tree {
	total := size.buckets * size.replicasets
	var storages []*storage
	for set := range size.replicasets {
		master, replica := newReplicaset(1+set, 1+set*size.buckets, (1+set)*size.buckets, 0)
		storages = append(storages, master, replica)
	}
	old, stale, other := storages[0], storages[1], storages[2]
	at := 10.0
	for i := 2; i < len(storages); i += 2 { // a ring of transfers links the replicasets
		storages[i].send(at+float64(i)/10, (1+i/2)*size.buckets, storages[(i+2)%len(storages)])
	}
	at += float64(size.replicasets)
	for step := range size.hours * 6 {
		from, to := old, other
		if step/(size.buckets/2)%2 == 1 {
			from, to = to, from
		}
		at += 600
		from.send(at, size.buckets/2+step%(size.buckets/2), to)
	}
	stale.cutOff = true
	for id := 1; id < size.buckets/2; id++ {
		at += 0.01
		old.send(at, id, other)
	}
	old.demote(at + 1)
	stale.promote(at + 2)
	for range size.restarts {
		at += 10
		stale.start(at, true)
		other.start(at, true)
	}
	for range size.surpluses {
		at += 100
		other.say(at, balancedLine)
		other.say(at+10, counted(total+1, total))
	}
	for id := 1; id < size.buckets/2; id++ {
		stale.order(at+20, id, id)
		other.order(at+21, id, id)
		other.write(at+21, waltest.Delete(bucketSpace, size.buckets+id))
	}
	return filesOf(storages...)
}

// Each shape comes at two sizes. The larger should take about ten times as long, or less.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name  string
		shape func(times int) shape
	}{
		{"buckets", func(times int) shape { return shape{buckets: 2000 * times, replicasets: 2} }},
		{"replicasets", func(times int) shape { return shape{buckets: 200, replicasets: 10 * times} }},
		{"restarts", func(times int) shape { return shape{buckets: 40, replicasets: 2, restarts: 200 * times} }},
		{"surpluses", func(times int) shape { return shape{buckets: 40, replicasets: 2, restarts: 20, surpluses: 500 * times} }},
		{"hours of transfers", func(times int) shape { return shape{buckets: 2000, replicasets: 2, hours: 100 * times} }},
	} {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/x%d", c.name, times), func(b *testing.B) {
				files := c.shape(times).files()
				for b.Loop() {
					if got := summary(b, analyze(b, files)); !strings.Contains(got, "confirmed doubled-bucket") {
						b.Fatal(got)
					}
				}
			})
		}
	}
}
