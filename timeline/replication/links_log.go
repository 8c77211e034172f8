package replication

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/version"
)

var endingKinds = timeline.KindsOf(
	event.Started{}, event.StartFailed{}, event.Ready{}, event.Bootstrapping{}, event.LocalState{}, event.ModeSet{}, event.Orphan{}, event.Synced{},
	event.UpstreamsSet{}, event.Positions{}, event.LinkDown{}, event.RowRejected{}, event.ApplierError{}, event.WALGap{}, event.SplitBrain{},
	event.Retrying{}, event.WriteFailed{}, event.RelayError{}, event.ReplicaRefused{}, event.ReplicaRemoved{}, event.ReplicaJoining{}, event.BoxInfo{})

// orphanPatience is how long a node may be an orphan and only be starting.
const orphanPatience = time.Minute

// process is what a restart forgets.
type process struct {
	links       []*Upstream
	instances   map[int]string          // UUID by an applier's fiber
	failing     map[event.Link]*Failure // appliers that have said so, and whose error comes next
	began       timeline.Place
	readOnly    bool
	orphan      timeline.Place
	empty       bool
	failedStart Failure
}

// endingReader follows the links of one node through its log.
type endingReader struct {
	set *Set
	end *Ending
	process
	earlier process

	stops       map[string]Upstream  // the latest of each peer
	relays      map[string]*Upstream // failed, by the replica's UUID
	subscribers map[string]string    // UUID by a relay's name
	subscriber  string               // the latest
}

func (s *Set) readEnding(node *timeline.Node) *Ending {
	r := &endingReader{
		set: s, end: &Ending{Node: node}, stops: map[string]Upstream{}, relays: map[string]*Upstream{}, subscribers: map[string]string{},
	}
	r.restart()
	var dumps []timeline.Event
	for e := range s.Events(node, endingKinds, PeerKinds) {
		if _, isInfo := e.Payload.(event.BoxInfo); isInfo {
			dumps = append(dumps, e)
		} else if !e.Stream.Dump {
			r.readProcess(e)
			r.readApplier(e)
			r.readRelay(e)
		}
	}
	coverage := node.Coverage()
	r.end.LongOrphan = r.orphan.Time.Known() && coverage.To.Sub(r.orphan.Time) >= orphanPatience
	for _, u := range r.links {
		if !u.Flows() {
			u.Failure.Doubt = cmp.Or(u.Failure.Doubt, HiddenAfter(u.Failure.At))
		}
	}
	if h := s.HistoryOf(node); h != nil {
		r.end.Position, r.end.Exact = r.end.Position.Max(h.End), true
	}
	r.readDumps(dumps)
	return r.finish()
}

// HiddenAfter says why a log might not show what followed a record.
func HiddenAfter(at timeline.Place) string {
	if !at.Known() {
		return ""
	}
	if gap, found := at.Node.Coverage().Hole(timeline.Period{From: at.Time}); found && gap.Cause != timeline.Cut && gap.Cause != timeline.Unreadable {
		return "It may have resumed since: " + gap.String() + "."
	}
	return ""
}

func (r *endingReader) finish() *Ending {
	end := r.end
	end.began = r.began
	end.ReadOnly, end.Orphan, end.Empty, end.FailedStart = r.readOnly, r.orphan, r.empty, r.failedStart
	for _, u := range r.links {
		u.Peer = r.set.peerAt(u.Instance, u.Address)
		if f := u.Failure; u.State == Following && f.Cause == event.OutOfMemory && f.RowAt.Known() && end.Exact && !end.Has(f.Row) {
			u.State = Refused // the log ends between a retry and its failure
		}
		if u.Instance != "" && u.Instance == end.Node.ID { // a node connects to itself too
			continue
		}
		end.Upstreams, end.HadUpstream = append(end.Upstreams, u), true
		if before, ok := r.stops[u.key()]; ok && u.State == Following {
			before.Peer, end.Mended = u.Peer, append(end.Mended, &before)
		}
	}
	for _, instance := range slices.Sorted(maps.Keys(r.relays)) {
		relay := r.relays[instance]
		relay.Node, relay.Peer, relay.State = r.set.Instance(instance), end.Node, Stopped
		end.Relays = append(end.Relays, relay)
	}
	if end.Node.Successor != nil { // it runs no more, and its successor has an ending of its own
		for _, u := range end.Upstreams {
			if u.State == Stopped && u.Failure.Doubt == "" {
				end.Mended = append(end.Mended, u)
			}
		}
		end.Empty = false
		end.Upstreams, end.Relays, end.Orphan, end.FailedStart = nil, nil, timeline.Place{}, Failure{}
	}
	return end
}

func (u *Upstream) key() string { return cmp.Or(u.Instance, u.Address) }

func (r *endingReader) restart() {
	r.earlier, r.process = r.process, process{instances: map[int]string{}, failing: map[event.Link]*Failure{}}
}

func (r *endingReader) readProcess(e timeline.Event) {
	switch line := e.Payload.(type) {
	case event.Started:
		r.restart()
		r.began, r.empty = e.Place, namesLocalState(line.Version)
	case event.StartFailed:
		if strings.Contains(line.Reason, "lock WAL directory") || strings.Contains(line.Reason, "already in use") { // the first process runs on
			if r.earlier.failing != nil {
				r.process = r.earlier
			}
			return
		}
		r.failedStart = Failure{Cause: event.CauseOf("", line.Reason), Text: line.Reason, At: e.Place}
	case event.Bootstrapping:
		r.empty, r.end.Position = true, timeline.VClock{}
		for _, u := range r.links { // it has found its leader
			if u.State == Reconnecting {
				u.State = connecting
			}
		}
	case event.Ready:
		r.empty, r.failedStart = false, Failure{}
	case event.LocalState:
		r.end.Position, r.empty = line.VClock, false
	case event.Positions:
		r.end.Position = line.Local
	case event.ModeSet:
		if line.Reason == "" || !strings.Contains(line.Reason, "orphan") {
			r.readOnly, r.end.WasWritable = !line.Writable, r.end.WasWritable || line.Writable
		}
	case event.Orphan:
		if !line.Entered {
			r.orphan = timeline.Place{}
		} else if !r.orphan.Known() {
			r.orphan = e.Place
		}
	case event.Synced:
		r.orphan = timeline.Place{}
	case event.UpstreamsSet:
		r.links = slices.DeleteFunc(r.links, func(u *Upstream) bool { return !slices.ContainsFunc(line.Upstreams, u.mayBeAt) })
	case event.WriteFailed:
		r.stopAll(line, e.Place)
	}
}

// namesLocalState reports whether a release logs its vclock at each start with data, as those from 1.10.3 do.
func namesLocalState(release string) bool {
	v, ok := version.Parse(release)
	return ok && v.AtLeast(version.Version{1, 10, 3})
}

// mayBeAt allows for a fiber's name that is cut short, and for an option that gives only a port or a path.
func (u *Upstream) mayBeAt(configured string) bool {
	return strings.HasPrefix(configured, u.Address) || strings.HasSuffix(u.Address, configured)
}

// stopAll takes a failed WAL write, which stops every applier if the row was one of theirs.
func (r *endingReader) stopAll(line event.WriteFailed, at timeline.Place) {
	own := r.end.Node.ReplicaID
	for _, u := range r.links {
		if u.State != Following {
			continue
		}
		f := Failure{Cause: event.CannotPersist, Text: line.Reason, At: at}
		if others := r.end.Position.Max(u.Remote); !r.readOnly && (own == 0 || others[own] > 0) {
			if others[0], others[own] = 0, 0; own == 0 || others.Sum() == 0 {
				continue // only its own clients write
			}
			f.Doubt = "The node takes writes itself, so the row that failed may have been a client's, which stops no applier."
		}
		r.stop(u, f)
	}
}

func (r *endingReader) stop(u *Upstream, f Failure) {
	if u.State, u.Failure = Stopped, f; f.Doubt == "" {
		r.stops[u.key()] = *u
	}
}

// linkOf returns the link that a line of an applier is about.
func (r *endingReader) linkOf(link event.Link) *Upstream {
	r.end.HadUpstream = true
	instance := r.instances[link.Fiber]
	for _, u := range r.links {
		if instance != "" && u.Instance == instance || instance == "" && u.Address == link.Upstream {
			return u
		}
	}
	u := &Upstream{Node: r.end.Node, Address: link.Upstream, Instance: instance, fiber: link.Fiber}
	r.links = append(r.links, u)
	return u
}

func (r *endingReader) connect(line event.Connected) {
	// Up to 1.10 the names of two appliers may be cut to the same.
	distinctNames := !strings.HasPrefix(r.end.Node.Version, "1.")
	r.links = slices.DeleteFunc(r.links, func(u *Upstream) bool {
		sameApplier := u.fiber == line.Fiber || u.Address == line.Upstream && (distinctNames || u.Instance == "")
		return sameApplier && u.Instance != line.Instance
	})
	r.instances[line.Fiber] = line.Instance
	if u := r.linkOf(line.Link); u.fiber != line.Fiber {
		// A new applier replaces a broken one. Beside a sound one, it may be the one that is dropped.
		if u.fiber, u.Address = line.Fiber, line.Upstream; u.State != Following {
			u.State = connecting
		}
	} else if u.State == Stopped {
		u.State = connecting
	}
}

func (r *endingReader) readApplier(e timeline.Event) {
	switch line := e.Payload.(type) {
	case event.Connected:
		r.connect(line)
	case event.Subscribed:
		r.subscribe(line.Link)
	case event.Positions:
		if line.Upstream != "" {
			r.subscribe(line.Link).Remote = line.Remote
		}
	case event.RowRejected:
		r.failing[line.Link] = &Failure{Row: line, RowAt: e.Place}
	case event.LinkDown:
		r.failing[line.Link] = cmp.Or(r.failing[line.Link], &Failure{})
		if u := r.linkOf(line.Link); u.State == Following {
			u.State = connecting
		}
	case event.ApplierError:
		r.fail(line.Link, line.Cause(), line.Text, e.Place)
	case event.SplitBrain:
		r.fail(line.Link, event.TwoLeaders, "Split-Brain discovered: "+line.Reason, e.Place)
	case event.WALGap:
		if line.Reader == event.Applier || line.Reader == "" {
			r.fail(line.Link, event.MissingXlog, "", e.Place)
		}
	case event.Retrying:
		if u := r.linkOf(line.Link); u.State == Stopped {
			delete(r.stops, u.key())
			u.State = Refused
		}
	}
}

func (r *endingReader) subscribe(link event.Link) *Upstream {
	u := r.linkOf(link)
	u.State, u.fiber, r.empty = Following, link.Fiber, false
	delete(r.failing, link)
	return u
}

func (r *endingReader) fail(link event.Link, cause event.Cause, text string, at timeline.Place) {
	f, announced := r.failing[link]
	delete(r.failing, link)
	// Outside an applier the error is a client's, or a copy from the thread that reads for the applier.
	if link.Upstream == "" && !announced && (link.Fiber != 0 || cause == event.Duplicate) {
		return
	}
	u := r.linkOf(link)
	if !announced {
		if u.State == Stopped && u.Failure.Doubt == "" { // its writer's, or the same again
			return
		}
		f = &Failure{}
		if u.State == Following || u.Instance != "" && u.State == connecting {
			f.Doubt = "The applier did not say that it gave up, so a trigger may have logged the error and gone on."
		}
	}
	f.Cause, f.Text, f.At = cause, text, at
	switch {
	case cause == event.NotReady && u.State == Refused: // a retry that came too soon
	case cause.Passes():
		u.State, u.Failure = Reconnecting, *f
	case cause == event.Denied, cause == event.OutOfMemory: // old releases retry without saying so
		u.State, u.Failure = Refused, *f
	default:
		r.stop(u, *f)
	}
}

func (r *endingReader) readRelay(e timeline.Event) {
	fail := func(instance string, cause event.Cause, text string) {
		r.relays[instance] = &Upstream{Failure: Failure{Cause: cause, Text: text, At: e.Place, Doubt: HiddenAfter(e.Place)}}
	}
	switch line := e.Payload.(type) {
	case event.ReplicaSubscribed:
		r.subscriber, r.subscribers[line.From] = line.Instance, line.Instance
		delete(r.relays, line.Instance)
		delete(r.relays, "")
	case event.ReplicaJoining:
		// A replica that is built anew may have another UUID.
		r.subscriber = line.Instance
		delete(r.relays, line.Instance)
		for _, relay := range r.relays {
			relay.Failure.Doubt = "A replica has joined since, which may be the same one, built anew."
		}
	case event.ReplicaRemoved:
		delete(r.relays, line.Instance)
	case event.ReplicaRefused:
		fail(line.Instance, event.Stranger, line.Text)
	case event.WALGap:
		if line.Reader == event.Relay {
			fail(r.subscriber, event.MissingXlog, "")
		}
	case event.RelayError:
		if cause := event.CauseOf(line.Code, line.Text); !cause.Passes() {
			fail(cmp.Or(r.subscribers[line.To], r.subscriber), cause, line.Text)
		}
	}
}
