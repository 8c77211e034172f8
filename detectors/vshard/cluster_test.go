package vshard_test

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/waltest"
)

const bucketSpace, orderSpace = 512, 513

// storage writes the files of a made-up instance. Times are in seconds, by a right clock.
type storage struct {
	set, id   int
	peer      *storage
	cutOff    bool    // from its peer's rows
	ahead     float64 // its clock
	lsn       int
	xlog, log []byte
}

// newReplicaset returns a master with some buckets, and a replica whose clock is some seconds ahead.
func newReplicaset(set, firstBucket, lastBucket int, ahead float64) (master, replica *storage) {
	master, replica = &storage{set: set, id: 1}, &storage{set: set, id: 2, ahead: ahead}
	master.peer, replica.peer = replica, master
	master.start(0, true)
	replica.start(0, false)
	for id := firstBucket; id <= lastBucket; id++ {
		master.write(1, waltest.Insert(bucketSpace, id, "active"))
	}
	return master, replica
}

func (s *storage) instance() int { return 10*s.set + s.id }

func (s *storage) replicaset() string { return waltest.UUID(1000 + 10*s.set) }

// say logs in JSON, whose stamps have a zone.
func (s *storage) say(at float64, message string) {
	stamp := time.UnixMilli(int64((waltest.Epoch + at + s.ahead) * 1000)).UTC().Format("2006-01-02T15:04:05.000-0700")
	s.log = fmt.Appendf(s.log, `{"time": %q, "level": "INFO", "message": %q, "pid": 4711, "cord_name": "main", "fiber_id": 103, "fiber_name": "init.lua"}`+"\n", stamp, message)
}

func (s *storage) start(at float64, asMaster bool) {
	s.say(at, "Tarantool 2.11.1-0-g96877bd")
	s.say(at, "instance uuid "+waltest.UUID(s.instance()))
	s.say(at, "ready to accept requests")
	if asMaster {
		s.promote(at)
	}
}

func (s *storage) promote(at float64) { s.say(at, "Stepping up into the master role") }

func (s *storage) demote(at float64) { s.say(at, "Stepping down from the master role") }

func (s *storage) write(at float64, requests ...waltest.Request) {
	const delay = 0.001
	for _, request := range requests {
		s.lsn++
		s.xlog = append(s.xlog, waltest.Block(request.Encode(s.id, s.lsn, at+s.ahead))...)
		if !s.peer.cutOff {
			s.peer.xlog = append(s.peer.xlog, waltest.Block(request.Encode(s.id, s.lsn, at+delay+s.peer.ahead))...)
		}
	}
}

// order writes a row of a bucket.
func (s *storage) order(at float64, id, bucket int) {
	s.write(at, waltest.Replace(orderSpace, id, bucket, at))
}

func replaceBucket(id int, status string, peer *storage) waltest.Request {
	return waltest.Replace(bucketSpace, id, status, peer.replicaset())
}

// send moves an empty bucket.
func (s *storage) send(at float64, bucket int, to *storage) {
	s.write(at, replaceBucket(bucket, "sending", to))
	to.write(at+0.001, waltest.Insert(bucketSpace, bucket, "receiving", s.replicaset()))
	s.write(at+0.002, replaceBucket(bucket, "sent", to))
	to.write(at+0.003, waltest.Replace(bucketSpace, bucket, "active"))
	s.write(at+0.004, waltest.Delete(bucketSpace, bucket))
}

func filesOf(storages ...*storage) testcase.Tree {
	files := testcase.Tree{}
	for _, s := range storages {
		index := func(space, id int, name string) waltest.Request {
			return waltest.Insert(288, space, id, name, "tree", waltest.M{"unique", id == 0}, waltest.A{waltest.A{id, "unsigned"}})
		}
		schema := waltest.Rows(0, 1, waltest.Insert(272, "cluster", s.replicaset()),
			waltest.Insert(280, bucketSpace, 1, "_bucket", "memtx", 0, waltest.M{}, waltest.A{}), waltest.Insert(280, orderSpace, 1, "orders", "memtx", 0, waltest.M{}, waltest.A{}),
			index(bucketSpace, 0, "pk"), index(orderSpace, 0, "pk"), index(orderSpace, 1, "bucket_id"),
			waltest.Insert(320, 1, waltest.UUID(10*s.set+1)), waltest.Insert(320, 2, waltest.UUID(10*s.set+2)))
		folder := fmt.Sprintf("storage-%d-%c/", s.set, 'a'+rune(s.id-1))
		files[folder+"00000000000000000000.snap"] = append(append(waltest.Header("SNAP", s.instance(), "{}"), schema...), waltest.End...)
		files[folder+"00000000000000000000.xlog"] = append(waltest.Header("XLOG", s.instance(), "{}"), s.xlog...)
		files[folder+"tarantool.log"] = s.log
	}
	return files
}
