package xdcr

import (
	"slices"
	"sort"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// resends follows what a replication sends again, once for all the backfills that fell short before.
// Of each vBucket it keeps the records that no later one outdoes.
type resends struct {
	wanted     bool // a backfill has fallen short
	count      int
	backfilled map[string]*backfills // by collection
	rolledBack map[xdcr.VB][]resend  // the main pipeline goes on from here; rising
	everything resend                // the latest restream
}

type backfills struct {
	ends   map[xdcr.VB][]resend // from the start up to here; falling
	latest resend
}

type resend struct {
	number int // from 1
	seqno  xdcr.Seqno
	at     *timeline.Place
}

func (r *resends) see(event timeline.Event) {
	if !r.wanted {
		return
	}
	next := func() resend {
		r.count++
		return resend{number: r.count, at: new(event.Place)}
	}
	switch e := event.Payload.(type) {
	case xdcr.BackfillRaised:
		raise := next()
		for _, collection := range e.Collections {
			if b := r.backfilled[collection]; b != nil {
				b.latest = raise
				for vb, end := range e.Ends {
					raise.seqno = end
					b.ends[vb] = outdo(b.ends[vb], raise, func(earlier xdcr.Seqno) bool { return earlier <= end })
				}
			}
		}
	case xdcr.RolledBack:
		if !e.Backfill {
			rollback := next()
			rollback.seqno = e.Seqno
			r.rolledBack[e.VB] = outdo(r.rolledBack[e.VB], rollback, func(earlier xdcr.Seqno) bool { return earlier > e.Seqno })
		}
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) {
			r.everything = next()
		}
	}
}

func outdo(earlier []resend, latest resend, outdone func(xdcr.Seqno) bool) []resend {
	for len(earlier) > 0 && outdone(earlier[len(earlier)-1].seqno) {
		earlier = earlier[:len(earlier)-1]
	}
	return append(earlier, latest)
}

func restreamsAll(e xdcr.CheckpointsRemoved) bool { return !e.Backfill && !e.Failed }

// repairs is what is sent again of some collections after their backfill fell short.
type repairs struct {
	collections []string
	all         *resends
	before      int // of all, how many came earlier
}

// fromNow returns the repairs of a backfill that has just fallen short.
func (r *resends) fromNow(collections []string) *repairs {
	if !r.wanted {
		r.wanted, r.backfilled, r.rolledBack = true, map[string]*backfills{}, map[xdcr.VB][]resend{}
	}
	for _, collection := range collections {
		if r.backfilled[collection] == nil {
			r.backfilled[collection] = &backfills{ends: map[xdcr.VB][]resend{}}
		}
	}
	return &repairs{collections, r, r.count}
}

// furthest returns the one that reaches furthest among those of a vBucket that count, or the zero value.
func (r *repairs) furthest(resends []resend) resend {
	if at := sort.Search(len(resends), func(i int) bool { return resends[i].number > r.before }); at < len(resends) {
		return resends[at]
	}
	return resend{}
}

func (r *repairs) everything() bool { return r.all.everything.number > r.before }

// last returns the latest record that sent more again.
func (r *repairs) last() timeline.Place {
	candidates := []resend{r.all.everything}
	for _, collection := range r.collections {
		candidates = append(candidates, r.all.backfilled[collection].latest)
	}
	for _, rollbacks := range r.all.rolledBack {
		candidates = append(candidates, r.furthest(rollbacks))
	}
	if last := slices.MaxFunc(candidates, func(a, b resend) int { return a.number - b.number }); last.number > r.before {
		return *last.at
	}
	return timeline.Place{}
}

// reach returns how far later backfills cover all the collections in a vBucket.
func (r *repairs) reach(vb xdcr.VB) (reach xdcr.Seqno) {
	for i, collection := range r.collections {
		if end := r.furthest(r.all.backfilled[collection].ends[vb]).seqno; i == 0 || end < reach {
			reach = end
		}
	}
	return reach
}

// left returns the parts of gaps that nothing has sent again.
func (r *repairs) left(gaps seqnoRanges) seqnoRanges {
	left := seqnoRanges{}
	for vb, gap := range gaps {
		gap.From = max(gap.From, r.reach(vb))
		if rollback := r.furthest(r.all.rolledBack[vb]); rollback.number > 0 {
			gap.To = min(gap.To, rollback.seqno)
		}
		if gap.From < gap.To && !r.everything() {
			left[vb] = gap
		}
	}
	return left
}

func (r *repairs) noteOn(c *conclusion, gaps seqnoRanges) {
	c.note("the backfill of %s left out %s, which were queued again%s.", collectionList(r.collections), gaps.summary(), at(r.last()))
}
