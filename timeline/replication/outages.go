package replication

import (
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/wal"
)

// stallNotice is how late an applier notices a silent link: four times the default replication_timeout.
const stallNotice = 4 * time.Second

// OutageCause is how an outage began.
type OutageCause uint8

// The causes.
const (
	Broken    OutageCause = iota // the connection failed
	Silent                       // it timed out, so the outage began before its line
	Detached                     // replication was set to no upstream
	Restarted                    // the node was down
)

// Outage is a stretch in which a node got no rows from an upstream.
type Outage struct {
	At       timeline.Place
	From, To timeline.Time // To is unknown if the link never came back
	Cause    OutageCause

	upstream string // its UUID; empty if unknown, or if all upstreams were lost
}

// Outages is those of one node, in the order of its log.
type Outages []*Outage

// At returns the outage that kept the node from seeing what an upstream did at a time, or nil. A nil upstream stands for any.
func (all Outages) At(t timeline.Time, upstream *timeline.Node) *Outage {
	for _, o := range all {
		if o.From <= t && (!o.To.Known() || t < o.To) && (upstream == nil || o.upstream == "" || upstream.ID == "" || o.upstream == upstream.ID) {
			return o
		}
	}
	return nil
}

var outageKinds = timeline.KindsOf(event.Started{}, event.Connected{}, event.Subscribed{}, event.LinkDown{}, event.ApplierError{}, event.UpstreamsSet{})

// ReadOutages follows a node's appliers through its log.
func ReadOutages(reader wal.EventReader, node *timeline.Node) Outages {
	r := outageReader{node: node, ends: LastRecords(node), peers: NewPeers(), down: map[string]*Outage{}}
	for e := range reader.Events(node, outageKinds...) {
		r.peers.Observe(e.Payload)
		r.read(e)
	}
	return r.all
}

// LastRecords returns, in order, when each of a node's logs and processes ends.
func LastRecords(node *timeline.Node) (ends []timeline.Time) {
	for _, stream := range node.Streams {
		if !stream.Dump {
			ends = append(ends, node.PeriodOf(stream).To)
		}
	}
	slices.Sort(ends)
	return ends
}

type outageReader struct {
	node  *timeline.Node
	peers Peers
	ends  []timeline.Time // as LastRecords gives them
	all   Outages
	down  map[string]*Outage // by the upstream's address; "" is all of them
}

func (r *outageReader) read(e timeline.Event) {
	switch line := e.Payload.(type) {
	case event.Started:
		r.lose("", &Outage{At: e.Place, From: r.stoppedBefore(e.Time), Cause: Restarted})
	case event.LinkDown:
		// A failure to connect at the first start loses nothing; any other follows one of these.
		if line.Step == "can't read row" {
			r.lose(line.Upstream, &Outage{At: e.Place, From: e.Time, Cause: Broken})
		}
	case event.ApplierError:
		o := r.down[line.Upstream]
		if o != nil && o.From == o.At.Time && e.Time.Sub(o.From) < time.Second && (line.Code == "TimedOut" || strings.Contains(line.Text, "timed out")) {
			o.From, o.Cause = o.From.Add(-stallNotice), Silent
		}
	case event.UpstreamsSet:
		if len(line.Upstreams) == 0 {
			r.lose("", &Outage{At: e.Place, From: e.Time, Cause: Detached})
		}
	case event.Subscribed:
		uuid := r.peers.upstreams[line.Upstream]
		if uuid != "" && uuid == r.node.ID {
			return
		}
		for address, o := range r.down {
			if address == "" || address == line.Upstream || o.upstream != "" && o.upstream == uuid {
				o.To = e.Time
				delete(r.down, address)
			}
		}
	}
}

// stoppedBefore returns the last record of the process that ran before a start.
func (r *outageReader) stoppedBefore(start timeline.Time) timeline.Time {
	if ended, _ := slices.BinarySearch(r.ends, start); ended > 0 {
		return r.ends[ended-1]
	}
	return 0
}

func (r *outageReader) lose(address string, o *Outage) {
	if r.down[address] == nil && o.From.Known() {
		if address != "" {
			o.upstream = r.peers.upstreams[address]
		}
		r.down[address], r.all = o, append(r.all, o)
	}
}
