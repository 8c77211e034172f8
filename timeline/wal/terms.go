package wal

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/interval"
)

// EventReader streams a node's events, as detectors.Input does.
type EventReader interface {
	Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event]
}

// Term is a time in which a node took writes.
type Term struct {
	Node         *timeline.Node
	From, To     timeline.Time  // To is unknown if nothing ends it
	Began, Ended timeline.Place // Ended may be unknown
	// Declared says that a log line or a PROMOTE made the node master. Otherwise it
	// only wrote rows of its own, as a writable replica does too.
	Declared  bool
	Rows      Span // of its own writes, as far as the xlogs show them
	LastWrite timeline.Place
}

// Link is a node following an upstream.
type Link struct {
	Follower     *timeline.Node
	Upstream     *timeline.Node // nil if it is not in the input
	Instance     string         // the upstream's UUID, if the log gives it
	Address      string
	From, To     timeline.Time
	Began, Ended timeline.Place // Ended is where the follower gave the upstream up; a broken connection is no end
}

// Terms says who was master in a replica set, and who followed whom.
type Terms struct {
	Masters []Term // by From
	Links   []Link // by follower, then in the order of its log

	set   *Set
	known map[*timeline.Node]timeline.Place // what fixes a node's last list of upstreams

	termsOf   map[*timeline.Node][]Term
	linksOf   map[*timeline.Node][]Link
	withID    map[string]*timeline.Node   // the last of the set, if there are several
	listening map[endpoint]*timeline.Node // likewise
}

// Terms reads the logs of the set's nodes, and what the first pass kept of their xlogs.
func (s *Set) Terms(events EventReader) *Terms {
	t := &Terms{
		set: s, known: map[*timeline.Node]timeline.Place{}, termsOf: map[*timeline.Node][]Term{}, linksOf: map[*timeline.Node][]Link{},
		withID: map[string]*timeline.Node{}, listening: map[endpoint]*timeline.Node{},
	}
	for _, node := range s.Nodes {
		t.withID[node.ID] = node
		for _, address := range node.Addresses {
			t.listening[endpointOf(address)] = node
		}
	}
	for _, node := range s.Nodes {
		log := roleLog{terms: t, node: node, seen: map[string]string{}}
		for e := range events.Events(node, roleKinds...) {
			log.read(e)
		}
		t.Masters = append(t.Masters, s.withOwnRows(node, log.declared, log.demotions)...)
	}
	slices.SortStableFunc(t.Masters, func(a, b Term) int { return cmp.Compare(a.From, b.From) })
	for _, term := range t.Masters {
		t.termsOf[term.Node] = append(t.termsOf[term.Node], term)
	}
	for links := t.Links; len(links) > 0; {
		own := 1
		for own < len(links) && links[own].Follower == links[0].Follower {
			own++
		}
		t.linksOf[links[0].Follower], links = links[:own:own], links[own:]
	}
	return t
}

// Of returns a node's terms, which the caller must not change.
func (t *Terms) Of(node *timeline.Node) []Term { return t.termsOf[node] }

// LinksOf returns those of a follower, which the caller must not change.
func (t *Terms) LinksOf(follower *timeline.Node) []Link { return t.linksOf[follower] }

// Serving returns the nodes whose last term has no end. A master that died is among them.
func (t *Terms) Serving() (nodes []*timeline.Node) {
	for _, node := range t.set.Nodes {
		if terms := t.Of(node); len(terms) > 0 && !terms[len(terms)-1].To.Known() {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Upstreams returns the links that a node has at the end of its log. The list
// is known to be whole if the log shows it being set, or the start of the process.
func (t *Terms) Upstreams(node *timeline.Node) (links []Link, known bool) {
	for _, link := range t.LinksOf(node) {
		if !link.Ended.Known() && link.Upstream != node {
			links = append(links, link)
		}
	}
	return links, t.known[node].Known()
}

// UpstreamsFixedAt returns the line that makes a node's list of upstreams known.
func (t *Terms) UpstreamsFixedAt(node *timeline.Node) timeline.Place { return t.known[node] }

// logPrecision is how much earlier than a row a log may date a line that follows it.
const logPrecision = timeline.Time(time.Millisecond)

var roleKinds = []timeline.Kind{
	event.Started{}.Kind(), event.Ready{}.Kind(), event.Signalled{}.Kind(), event.ModeSet{}.Kind(), event.RaftRole{}.Kind(),
	event.LeaderChanged{}.Kind(), event.UpstreamsSet{}.Kind(), event.Connected{}.Kind(), vshard.RoleTaken{}.Kind(),
}

// roleLog follows one node's role and upstreams through its log.
type roleLog struct {
	terms     *Terms
	node      *timeline.Node
	declared  []Term
	demotions []timeline.Place  // where it was told not to be master
	open      []int             // the node's links that have not ended, as indexes of Terms.Links
	start     timeline.Place    // of the current process
	seen      map[string]string // the UUID last met at each address
}

func (l *roleLog) read(e timeline.Event) {
	switch line := e.Payload.(type) {
	case event.Started:
		l.endTerm(e.Place)
		l.setUpstreams(nil, e.Place)
		delete(l.terms.known, l.node) // until it is ready, the option may be still to come
		l.start = e.Place
	case event.Ready:
		if !l.terms.known[l.node].Known() && l.start.Known() {
			l.terms.known[l.node] = l.start
		}
	case event.Signalled:
		l.endTerm(e.Place)
	case event.ModeSet:
		l.setRole(line.Writable, e.Place)
	case event.RaftRole:
		l.setRole(line.Leader, e.Place)
	case vshard.RoleTaken:
		l.setRole(line.Master, e.Place)
	case event.LeaderChanged:
		if line.Mine && !line.Appointed {
			l.setRole(line.Leader.Me, e.Place)
		}
	case event.UpstreamsSet:
		l.setUpstreams(line.Upstreams, e.Place)
	case event.Connected:
		link := l.link(line.Upstream, e.Place)
		link.Instance, l.seen[line.Upstream] = line.Instance, line.Instance
		link.Upstream = l.terms.withID[line.Instance]
	}
}

func (l *roleLog) setRole(master bool, at timeline.Place) {
	if !master {
		l.demotions = append(l.demotions, at)
		l.endTerm(at)
	} else if last := len(l.declared) - 1; last < 0 || l.declared[last].Ended.Known() {
		l.declared = append(l.declared, Term{Node: l.node, From: at.Time, Began: at, Declared: true})
	}
}

func (l *roleLog) endTerm(at timeline.Place) {
	if last := len(l.declared) - 1; last >= 0 && !l.declared[last].Ended.Known() {
		l.declared[last].To, l.declared[last].Ended = at.Time, at
	}
}

func (l *roleLog) setUpstreams(addresses []string, at timeline.Place) {
	l.terms.known[l.node] = at
	l.open = slices.DeleteFunc(l.open, func(i int) bool {
		link := &l.terms.Links[i]
		if !slices.ContainsFunc(addresses, func(address string) bool { return sameAddress(address, link.Address) }) {
			link.To, link.Ended = at.Time, at
		}
		return link.Ended.Known()
	})
	for _, address := range addresses {
		l.link(address, at)
	}
}

// link returns the open link to an address, which it makes if there is none.
func (l *roleLog) link(address string, at timeline.Place) *Link {
	links := l.terms.Links
	for _, i := range l.open {
		if sameAddress(links[i].Address, address) {
			return &links[i]
		}
	}
	link := Link{Follower: l.node, Address: address, From: at.Time, Began: at}
	link.Upstream = l.terms.listening[endpointOf(address)]
	if known := l.seen[address]; link.Upstream == nil && known != "" {
		link.Instance = known
		link.Upstream = l.terms.withID[known]
	}
	l.terms.Links, l.open = append(l.terms.Links, link), append(l.open, len(links))
	return &l.terms.Links[len(links)]
}

// endpoint is an address, whichever way it names the local host.
type endpoint struct{ host, port string }

func endpointOf(address string) endpoint {
	at := strings.LastIndexByte(address, ':')
	host := address[:max(at, 0)]
	if host == "localhost" || host == "127.0.0.1" || host == "[::1]" {
		host = ""
	}
	return endpoint{host, address[at+1:]}
}

func sameAddress(a, b string) bool { return endpointOf(a) == endpointOf(b) }

// withOwnRows gives each run of a node's own writes to the declared term in
// which it begins, or else a term of its own.
func (s *Set) withOwnRows(node *timeline.Node, terms []Term, demotions []timeline.Place) []Term {
	h := s.HistoryOf(node)
	if h == nil || node.ReplicaID == 0 {
		return terms
	}
	declared, during := len(terms), &interval.List[timeline.Time, int]{}
	for i, term := range terms {
		during.Add(term.From, cmp.Or(term.To, timeline.EndOfTime), i)
	}
	current := -1 // the undeclared term that no write of another node has followed
	for _, file := range h.Xlogs {
		for _, run := range file.Runs {
			first, last := file.PlaceAt(run.First, node), file.PlaceAt(run.Last, node)
			if run.Origin != node.ReplicaID {
				if current >= 0 && !terms[current].Ended.Known() {
					terms[current].To, terms[current].Ended = first.Time, first
				}
				continue
			}
			at, found := during.First(first.Time, last.Time)
			if !found {
				const oneTerm = 5e9 // nanoseconds; masters that write side by side take turns faster
				if current < 0 || terms[current].To.Known() && first.Time-terms[current].To > oneTerm {
					current, terms = len(terms), append(terms, Term{Node: node, From: first.Time, Began: first})
				}
				at, terms[current].To, terms[current].Ended = current, 0, timeline.Place{}
			}
			terms[at].LastWrite = last
			terms[at].Rows = Span{run.Origin, cmp.Or(terms[at].Rows.From, run.First.LSN), max(terms[at].Rows.To, run.Last.LSN)}
		}
	}
	h.endUndeclared(terms[declared:], terms[:declared], demotions)
	slices.SortStableFunc(terms, func(a, b Term) int { return cmp.Compare(a.From, b.From) })
	return terms
}

// endUndeclared completes the terms that only rows show. One is declared after all
// if the node owned the synchronous queue when it began.
func (h *History) endUndeclared(terms, declared []Term, demotions []timeline.Place) {
	id := h.Node.ReplicaID
	var owned interval.List[timeline.LSN, bool] // by the node's own LSN at each change of owner
	for _, file := range h.Xlogs {
		for _, row := range file.Queue {
			if row.Type == timeline.Promote || row.Type == timeline.Demote {
				owned.Add(row.Before[id], row.Before[id], row.Type == timeline.Promote && row.Origin == id)
			}
		}
	}
	demoted := interval.At(demotions, func(at timeline.Place) timeline.Time { return at.Time })
	promoted := interval.At(declared, func(term Term) timeline.Time { return term.From })
	for i := range terms {
		term := &terms[i]
		if term.Declared, _ = owned.Last(0, term.Rows.From-1); term.To.Known() {
			continue
		}
		if at, found := demoted.First(term.LastWrite.Time-logPrecision, timeline.EndOfTime); found {
			term.To, term.Ended = at.Time, at
		} else if next, found := promoted.First(term.From+1, timeline.EndOfTime); found {
			term.To = next.From
		}
	}
}
