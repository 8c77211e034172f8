package vshard

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// draft is a finding while it is put together.
type draft struct{ detectors.Finding }

// cite adds a step and returns its number. A place that the input lacks adds
// nothing and gives zero, which is ignored as a reason for a later step.
func (d *draft) cite(at timeline.Place, claim string, because ...int) int {
	step := (*detectors.Steps)(&d.Steps).Add(at, claim, because...)
	if step > 0 && !slices.Contains(d.Nodes, at.Node.Name) {
		d.Nodes = append(d.Nodes, at.Node.Name)
	}
	return step
}

// citeRole cites the dump in which an instance calls itself master, if there is one.
func (d *draft) citeRole(in *instance) int {
	role, at := in.dump.roleAt()
	if role != vshard.Master {
		return 0
	}
	return d.cite(at, in.Name+" is the master of "+in.set.String())
}

var outageWords = map[replication.OutageCause]string{
	replication.Broken:    "lost its replication link",
	replication.Silent:    "noticed that its replication link had been silent for 4 s",
	replication.Detached:  "was detached from replication",
	replication.Restarted: "started again after being down",
}

func (d *draft) citeOutage(o *replication.Outage) int {
	if o == nil {
		return 0
	}
	return d.cite(o.At, o.At.Node.Name+" "+outageWords[o.Cause])
}

// citeEpisode cites the rebalancer's wrong count.
func (d *draft) citeEpisode(e *episode, because ...int) {
	if e == nil {
		return
	}
	r := e.reading()
	for i, cause := range because { // the count can come before the row that proves its cause
		if cause > 0 && d.Steps[cause-1].At.Time > r.first.Time {
			because[i] = slices.Max(append([]int{0}, d.Steps[cause-1].Because...))
		}
	}
	step := d.cite(r.first, fmt.Sprintf("the rebalancer counted %d active buckets of %d", r.Found, r.Expected), because...)
	if r.repeated() {
		d.cite(r.last, fmt.Sprintf("it got that count %s in %s", phrase.Count(r.times, "time"), brief(r.last.Time.Sub(r.first.Time))), step)
	}
	if e.after != nil {
		d.cite(e.after.first, "the total was right again")
	}
}

func (d *draft) caveat(text string) {
	if text != "" {
		d.Caveats = append(d.Caveats, text)
	}
}

func (d *draft) suggestHistory(id vshard.BucketID) {
	d.More = []string{"history", "--bucket", strconv.Itoa(int(id))}
}

// addTerms shows who was master in some replicasets: as far as the logs say. Of many
// terms it shows those around the given time, or else the last, as the findings may be as many.
func (d *draft) addTerms(faulty *instance, after timeline.Time, sets ...*replicaset) {
	const most = 40 // of one instance
	for _, set := range sets {
		for _, in := range set.instances {
			begun := sort.Search(len(in.terms), func(i int) bool { return after.Known() && in.terms[i].at.Time > after })
			from := max(0, min(begun-most/2, len(in.terms)-most))
			for _, t := range in.terms[from:min(from+most, len(in.terms))] {
				state := detectors.State{Node: in.Name, Label: "master", From: t.at.Time, Faulty: in == faulty && t.until >= after}
				if !t.open {
					state.To = t.until
				}
				d.States = append(d.States, state)
			}
		}
	}
}

func (d *draft) finish() detectors.Finding {
	slices.Sort(d.Nodes)
	if d.Verdict == detectors.Confirmed {
		d.ToConfirm = nil
	}
	return d.Finding
}

func verdictOf(confirmed bool) detectors.Verdict {
	if confirmed {
		return detectors.Confirmed
	}
	return detectors.Suspected
}

// namedBuckets is "bucket 7" or "buckets 1–150, 200".
func namedBuckets(ids []vshard.BucketID) string {
	const spans = 6
	return phrase.Agree(len(ids), "bucket ", "buckets ") + phrase.Ranges(ids, spans)
}

// bucketSentence is "Buckets 1–150, 200."
func bucketSentence(ids []vshard.BucketID) string { return "B" + namedBuckets(ids)[1:] + "." }

// bucketsAre is "1 bucket is" or "2 buckets are", or the same in the past.
func bucketsAre(count int, past bool) string {
	if past {
		return phrase.Count(count, "bucket") + phrase.Agree(count, " was", " were")
	}
	return phrase.Count(count, "bucket") + phrase.Agree(count, " is", " are")
}

func sortedIDs[V any](set map[vshard.BucketID]V) []vshard.BucketID {
	return append([]vshard.BucketID{}, slices.Sorted(maps.Keys(set))...)
}

const (
	maxListed  = 1000 // rows listed in one fact; the counts beside them are exact
	maxExample = 5    // keys shown in a finding
)

// rowFact is a tuple or a write in a finding's facts.
type rowFact struct {
	Space  string          `json:"space" redact:"space"`
	Key    wal.Key         `json:"key" redact:"data"`
	Op     string          `json:"op,omitempty"`
	Bucket vshard.BucketID `json:"bucket_id"`
}

func examples(rows []rowFact) (data []string) {
	for _, row := range rows {
		text := fmt.Sprintf("%s %s", row.Space, row.Key)
		if len(data) == maxExample {
			break
		}
		if !slices.Contains(data, text) {
			data = append(data, text)
		}
	}
	return data
}

// appendWrite adds a row to a list of LSN ranges, extending the last one if it can.
func appendWrite(ranges []detectors.Writes, side string, mark bucket.Mark) []detectors.Writes {
	next := detectors.Writes{Node: mark.At.Node.Name, Side: side, Origin: mark.Row.Origin, From: mark.Row.LSN, To: mark.Row.LSN}
	if len(ranges) > 0 {
		if last := &ranges[len(ranges)-1]; last.Node == next.Node && last.Origin == next.Origin && last.To+1 == next.From {
			last.To = next.To
			return ranges
		}
	}
	return append(ranges, next)
}
