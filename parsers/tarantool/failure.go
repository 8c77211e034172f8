package tarantool

import (
	"bytes"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/plain"
)

const (
	gapText       = event.GapText
	usedTwiceText = " is used twice or COMMIT order is broken"
	brokenLSNText = "Attempt to write a broken LSN to WAL"

	unregisteredText = " is not registered with replica set "
)

var (
	applierError   = parsers.Event(decodeApplierError)
	relayError     = parsers.Event(decodeRelayError)
	replicaRefused = parsers.Event(decodeReplicaRefused)
	writeFailed    = parsers.Event(decodeWriteFailed)
	unexplained    = parsers.Event(decodeUnexplained)
	walGap         = parsers.Event(decodeWALGap)
	brokenLSN      = parsers.Event(decodeBrokenLSN)
)

var failureEntries = []entry{
	on(parsers.Event(decodeLinkDown), "can't connect to master", "can't join", "can't read row", "failed to authenticate"),
	on(parsers.Event(decodeRetrying), "will retry every "),
	on(parsers.Event(decodeRowRejected), "error applying row: {"),
	on(fixed(event.GapIgnored{}), "ignoring a gap in LSN"),
	on(brokenLSN, "LSN for ", brokenLSNText),
	on(parsers.Event(decodeFileFault),
		"renaming corrupted ", "rename corrupted xlog ", "skipping row {", "can't open tx: ", "can't decode row: ",
		"ran out of disk space", "deactivated WAL consumer ", "Can't proceed. Replicaset vclock ", "can't rebootstrap from "),
}

func decodeLinkDown(record *timeline.Record) (event.LinkDown, bool) {
	return event.LinkDown{Link: linkOf(record), Step: scan.Intern(record.Headline())}, true
}

func decodeRetrying(record *timeline.Record) (event.Retrying, bool) {
	return event.Retrying{Link: linkOf(record)}, true
}

func decodeApplierError(record *timeline.Record) (event.ApplierError, bool) {
	code, text := readError(record.Headline())
	return event.ApplierErrorOf(linkOf(record), code, text), true
}

func decodeRelayError(record *timeline.Record) (failure event.RelayError, _ bool) {
	failure.Code, failure.Text = readError(record.Headline())
	if c := scan.At(record.Logger); c.Accept("relay/") {
		failure.To = string(c.Until("/"))
	}
	return failure, true
}

// decodeReplicaRefused reads: Replica <uuid> is not registered with replica set <uuid>.
func decodeReplicaRefused(record *timeline.Record) (event.ReplicaRefused, bool) {
	_, text := readError(record.Headline())
	c := scan.At([]byte(text))
	c.Until("Replica ")
	return event.ReplicaRefused{Instance: readInstance(&c), Text: text}, true
}

func isWriteFailure(text []byte) bool {
	for _, mark := range [...]string{"write", "allocate", "failed to create", "No space left", "quota exceeded"} {
		if scan.Contains(text, mark) {
			return true
		}
	}
	return false
}

func decodeWriteFailed(record *timeline.Record) (event.WriteFailed, bool) {
	message, _ := cutTail(record.Headline())
	return event.WriteFailed{Reason: scan.Intern(bytes.TrimSpace(message[bytes.LastIndexByte(message, ':')+1:]))}, true
}

func decodeUnexplained(record *timeline.Record) (timeline.Unexplained, bool) {
	return timeline.Unexplained{Text: plain.MaskSecrets(string(record.Headline()))}, true
}

// decodeRowRejected reads
//
//	{type: 'INSERT', replica_id: 2, lsn: 42, space_id: 516, index_id: 0, tuple: [1, "b"]}
func decodeRowRejected(record *timeline.Record) (event.RowRejected, bool) {
	c := after(record, "{type: '")
	row := event.RowRejected{Link: linkOf(record), Type: string(c.Until("', "))}
	if c.Accept("replica_id: ") {
		row.Origin = readReplicaID(&c)
		c.Expect(", ")
	}
	c.Expect("lsn: ")
	row.LSN = readLSN(&c)
	c.Expect(", space_id: ")
	row.SpaceID = uint32(c.Uint())
	if c.Accept(", index_id: ") {
		c.Uint()
	}
	c.Accept(", ")
	row.Data = string(bytes.TrimSuffix(c.Rest(), []byte("}")))
	return row, c.OK()
}

func decodeWALGap(record *timeline.Record) (event.WALGap, bool) {
	gap := event.WALGap{Link: linkOf(record), Fatal: scan.Contains(record.Message, startFailedText)}
	switch {
	case inRelay(record.Logger):
		gap.Reader = event.Relay
	case inApplier(record.Logger):
		gap.Reader = event.Applier
	case gap.Fatal || len(record.Logger) > 0:
		gap.Reader = event.Recovery
	}
	ok := gap.Read(string(record.Message))
	return gap, ok
}

// decodeBrokenLSN reads both of
//
//	LSN for 1 is used twice or COMMIT order is broken: confirmed: 52, new: 52, req: …
//	Attempt to write a broken LSN to WAL: replica id: 1, confirmed lsn: 52, new lsn 52
func decodeBrokenLSN(record *timeline.Record) (event.BrokenLSN, bool) {
	origin, last, next := "LSN for ", "confirmed: ", ", new: "
	if scan.Contains(record.Message, brokenLSNText) {
		origin, last, next = "replica id: ", "confirmed lsn: ", ", new lsn "
	}
	c := scan.At(record.Message)
	c.Until(origin)
	broken := event.BrokenLSN{Origin: readReplicaID(&c)}
	c.Until(last)
	broken.Last = readLSN(&c)
	c.Expect(next)
	broken.New = readLSN(&c)
	return broken, c.OK()
}

func decodeFileFault(record *timeline.Record) (event.FileFault, bool) {
	headline := record.Headline()
	skipped := scan.HasPrefix(headline, "skipping row {") || scan.HasPrefix(headline, "can't open tx: ") || scan.HasPrefix(headline, "can't decode row: ")
	return event.FileFault{Text: string(headline), Skipped: skipped && !inRelay(record.Logger)}, true
}
