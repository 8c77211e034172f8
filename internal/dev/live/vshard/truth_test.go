//go:build live

package vshard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// traced is a line of a storage's trace: a role, a bucket's status, or a write that it took.
type traced struct {
	Time   float64 `json:"time"`
	Role   string  `json:"role,omitempty"`
	Bucket int     `json:"bucket,omitempty"`
	Status string  `json:"status,omitempty"`
	Write  int     `json:"write,omitempty"`

	storage *storage
}

// truth is what the clients and the servers show at one moment. No xlog is read for it.
type truth struct {
	Release string
	Story   []string
	Faulty  bool

	Doubled  map[int]float64 // for how many seconds two masters served each bucket
	Owners   map[int]int     // how many masters hold each bucket now
	Moving   []int           // buckets that a master has in transfer
	Stray    []int           // buckets of rows on a master that has no tuple for them
	Wrong    map[string]wrongRow
	Differ   bool // the instances of a replicaset hold different rows
	AllLevel bool // every instance is up and has all the rows of its peer
}

// wrongRow is a key whose owner lacks what the writes to it, in the order taken, add up to.
type wrongRow struct {
	Bucket       int
	Want         int64 // zero if it should be absent
	Acknowledged bool  // every write to it was
	Comes        bool  // mending the links put it right
}

// capture is the files of a cluster at rest, and the truth at that moment.
type capture struct {
	truth
	files  testcase.Tree
	answer *report.Report // to all the files, once it was asked for
}

func (c *capture) analysis(t *testing.T) *report.Report {
	if c.answer == nil {
		c.answer = analyze(t, c.files)
	}
	return c.answer
}

func (s *schedule) capture() (c *capture) {
	s.untilAtRest("nothing is written while the files are copied", func() bool {
		s.settle()
		before := s.vclocks()
		c = &capture{truth: s.readTruth(), files: s.files()}
		return slices.Equal(before, s.vclocks())
	})
	return c
}

func keyName(space string, id int) string { return fmt.Sprintf("%s [%d]", space, id) }

type storageState struct {
	Buckets []traced
	Rows    []request
}

func (s *schedule) readTruth() truth {
	trace := s.trace()
	t := truth{
		Release: s.release, Story: slices.Clone(s.story), Faulty: s.faulty, Doubled: doubledIn(trace),
		Owners: map[int]int{}, Wrong: map[string]wrongRow{}, AllLevel: true,
	}
	served := map[int][]map[string]int64{}
	for _, set := range s.sets {
		var master, replica storageState
		s.eval(set.master.Server, &master, "return state()")
		if peer := set.master.peer; peer.Up() {
			s.eval(peer.Server, &replica, "return state()")
			t.Differ = t.Differ || !slices.Equal(master.Rows, replica.Rows)
		}
		t.AllLevel = t.AllLevel && set.master.peer.Up() && set.master.peer.Info().VClock == set.master.Info().VClock
		rows, known := map[string]int64{}, map[int]bool{}
		for _, bucket := range master.Buckets {
			if known[bucket.Bucket] = true; bucket.Status == "active" || bucket.Status == "sending" || bucket.Status == "readonly" {
				served[bucket.Bucket] = append(served[bucket.Bucket], rows)
			}
			switch bucket.Status {
			case "active":
				t.Owners[bucket.Bucket]++
			case "sending", "readonly", "receiving":
				t.Moving = append(t.Moving, bucket.Bucket)
			}
		}
		for _, row := range master.Rows {
			if rows[keyName(row.Space, row.ID)] = row.Value; !known[row.Bucket] {
				t.Stray = append(t.Stray, row.Bucket)
			}
		}
	}
	for key, row := range s.expected(trace) {
		copies := served[row.Bucket]
		if len(copies) == 0 && row.Want != 0 || slices.ContainsFunc(copies, func(rows map[string]int64) bool { return rows[key] != row.Want }) {
			t.Wrong[key] = row
		}
	}
	return t
}

// trace returns the lines of all storages by time. They share one clock.
func (s *schedule) trace() (all []traced) {
	for _, member := range s.storages() {
		content, err := os.ReadFile(member.trace)
		must(s.t, err)
		for line := range bytes.Lines(content) {
			event := traced{storage: member}
			must(s.t, json.Unmarshal(line, &event))
			all = append(all, event)
		}
	}
	slices.SortStableFunc(all, func(a, b traced) int { return cmp.Compare(a.Time, b.Time) })
	return all
}

// expected applies the writes that the storages took, as one server would have.
func (s *schedule) expected(trace []traced) map[string]wrongRow {
	rows := map[string]wrongRow{}
	for _, event := range trace {
		if event.Write == 0 {
			continue
		}
		r := s.requests[event.Write-1]
		key := keyName(r.Space, r.ID)
		row, written := rows[key]
		row.Bucket, row.Acknowledged = r.Bucket, r.acknowledged && (row.Acknowledged || !written)
		switch r.Op {
		case "add", "upsert":
			row.Want += r.Value
		case "delete":
			row.Want = 0
		default:
			row.Want = r.Value
		}
		rows[key] = row
	}
	return rows
}

// doubledIn sums up the time in which masters of two replicasets had each bucket active.
func doubledIn(trace []traced) map[int]float64 {
	doubled, masters, active := map[int]float64{}, map[*storage]bool{}, map[*storage]map[int]bool{}
	for i, event := range trace {
		switch {
		case event.Role == "down":
			delete(active, event.storage)
			fallthrough
		case event.Role != "":
			masters[event.storage] = event.Role == "master"
		case event.Bucket != 0:
			if active[event.storage] == nil {
				active[event.storage] = map[int]bool{}
			}
			active[event.storage][event.Bucket] = event.Status == "active"
		}
		until := now()
		if i+1 < len(trace) {
			until = trace[i+1].Time
		}
		for bucket := 1; bucket <= bucketCount; bucket++ {
			owners := map[*replicaset]bool{}
			for member := range maps.Keys(masters) {
				if masters[member] && active[member][bucket] {
					owners[member.set] = true
				}
			}
			if len(owners) > 1 {
				doubled[bucket] += until - event.Time
			}
		}
	}
	return doubled
}
