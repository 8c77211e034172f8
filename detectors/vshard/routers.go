package vshard

import (
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// discovery is what one router has learnt of where the buckets are.
type discovery struct {
	sets      map[string]bool
	gainer    string                  // of the last line, to which the losses after it went
	flappings map[[2]string]*flapping // by the two replicasets, in order of their ids
}

// flapping is two replicasets taking the same number of buckets from each other in
// turn, as they do when both claim them.
type flapping struct {
	sets        [2]string
	size, turns int
	loser       string
	first, last timeline.Place
}

const (
	// One turn is a transfer, and two are a transfer and its reversal.
	turnsOfFlapping = 3
	// flappingPause allows for a round of discovery over a few hundred thousand buckets.
	flappingPause = 10 * time.Minute
)

// errorRun is the occurrences of one error in a log.
type errorRun struct {
	last    timeline.Place
	buckets map[vshard.BucketID]*errorSpan
}

type errorSpan struct{ first, last timeline.Place }

func (r *journalReader) readRouterEvent(event timeline.Event) {
	switch payload := event.Payload.(type) {
	case vshard.Configured:
	case vshard.Discovered:
		d := r.routers[payload.Router]
		if d == nil {
			d = &discovery{sets: map[string]bool{}, flappings: map[[2]string]*flapping{}}
			r.routers[payload.Router] = d
		}
		d.read(payload, event.Place)
	case vshard.DiscoveryChanged:
		if r.searching = nil; payload.Unknown > 0 {
			r.searching = &cited[vshard.DiscoveryChanged]{payload, event.Place}
		}
	case vshard.DoubledAlert:
		r.alert = &cited[vshard.DoubledAlert]{payload, event.Place}
	case vshard.BucketError:
		r.addError(payload, event.Place)
		if payload.Name != vshard.NoRoute {
			r.storage = true
			return
		}
	default:
		return
	}
	r.router = true
}

func (r *journalReader) addError(event vshard.BucketError, at timeline.Place) {
	if event.Bucket == 0 || event.Name == vshard.ReceiveFailed && !event.DuplicateKey {
		return
	}
	run := r.errors[event.Name]
	if run == nil {
		run = &errorRun{buckets: map[vshard.BucketID]*errorSpan{}}
		r.errors[event.Name] = run
	}
	span := run.buckets[event.Bucket]
	if span == nil || at.Time.Sub(span.last.Time) > blockagePause {
		span = &errorSpan{first: at}
		run.buckets[event.Bucket] = span
	}
	span.last, run.last = at, at
}

func (d *discovery) read(event vshard.Discovered, at timeline.Place) {
	d.sets[event.Replicaset] = true
	lost := event.Was - event.Became
	if lost < 0 {
		d.gainer = event.Replicaset
	}
	if lost <= 0 || d.gainer == "" || d.gainer == event.Replicaset {
		return
	}
	sets := [2]string{min(d.gainer, event.Replicaset), max(d.gainer, event.Replicaset)}
	t := d.flappings[sets]
	switch {
	case t != nil && t.size == lost && t.loser != event.Replicaset && at.Time.Sub(t.last.Time) < flappingPause:
		t.loser, t.last = event.Replicaset, at
		t.turns++
	case t == nil || t.turns < turnsOfFlapping:
		d.flappings[sets] = &flapping{sets: sets, size: lost, turns: 1, loser: event.Replicaset, first: at, last: at}
	}
}
