package tarantool

import (
	"bytes"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

const startFailedText = "can't initialize storage"

var (
	started     = identifying(parsers.Event(decodeStarted), identifyStarted)
	xlogRemoved = parsers.Event(decodeXlogRemoved)
)

var processEntries = []entry{
	on(parsers.Event(decodeLocalState), "instance vclock {"),
	on(parsers.Event(decodeSnapshotStarted), "saving snapshot `"),
	on(fixed(event.Ready{}), "ready to accept requests"),
	on(fixed(event.HotStandby{}), "Entering hot standby mode"),
	on(parsers.Event(decodeStartFailed), startFailedText),
	on(parsers.Event(decodeSignalled), "got signal "),
	on(parsers.Event(decodeOptionSet),
		"set 'replication_connect_quorum' ", "set 'replication_skip_conflict' ", "set 'replication_anon' ",
		"set 'bootstrap_strategy' ", "set 'force_recovery' ", "set 'wal_mode' ", "set 'election_mode' ", "set 'replication_synchro_quorum' "),
	on(parsers.Event(decodeUpstreamsSet), "set 'replication' ", "set 'replication_source' "),
	on(parsers.Event(decodeReadOnlyOption), "set 'read_only' "),
	on(fixed(event.ModeSet{Writable: true}), "box switched to rw"),
	on(parsers.Event(decodeSwitchedToReadOnly), "box switched to read-only"),
}

func decodeStarted(record *timeline.Record) (event.Started, bool) {
	c := after(record, " ")
	c.Accept("Enterprise ")
	return event.Started{Version: string(c.Word())}, c.OK()
}

// identifyStarted offers the script as a possible name: tarantoolctl and many
// deployments give each instance its own.
func identifyStarted(record *timeline.Record) []timeline.Identity {
	start, _ := decodeStarted(record)
	identities := []timeline.Identity{{Version: start.Version}}
	if _, script := fiberOf(record.Logger); len(script) > 0 {
		name, _, _ := strings.Cut(string(script), "/")
		identities = append(identities, timeline.Identity{Peer: true, Name: strings.TrimSuffix(name, ".lua")})
	}
	return identities
}

func decodeLocalState(record *timeline.Record) (event.LocalState, bool) {
	c := after(record, "vclock ")
	return event.LocalState{VClock: readVClock(&c)}, c.OK()
}

func decodeSnapshotStarted(record *timeline.Record) (event.SnapshotStarted, bool) {
	headline := record.Headline()
	c := scan.At(headline[bytes.LastIndexAny(headline, "/`")+1:])
	return event.SnapshotStarted{Sum: readLSN(&c)}, true // a path that was shortened by hand is no damage
}

func isXlogRemoval(headline []byte) bool {
	return (scan.HasPrefix(headline, "removed ") || scan.HasPrefix(headline, "removing ")) && bytes.HasSuffix(headline, []byte(".xlog"))
}

func isUnclosedFile(headline []byte) bool {
	return scan.HasPrefix(headline, "file `") && bytes.HasSuffix(headline, []byte("wasn't correctly closed"))
}

var unclosedFile = parsers.Event(func(record *timeline.Record) (event.UnclosedFile, bool) {
	c := after(record, "`")
	return event.UnclosedFile{File: path.Base(strings.TrimRight(string(c.Until(" wasn't")), "`'"))}, c.OK()
})

func decodeXlogRemoved(record *timeline.Record) (event.XlogRemoved, bool) {
	c := after(record, " ")
	return event.XlogRemoved{File: path.Base(string(c.Rest()))}, c.OK()
}

func decodeStartFailed(record *timeline.Record) (event.StartFailed, bool) {
	c := after(record, startFailedText)
	c.Accept(": ")
	return event.StartFailed{Reason: string(c.Rest())}, true
}

func decodeSignalled(record *timeline.Record) (event.Signalled, bool) {
	c := after(record, "got signal ")
	c.Accept("#")
	return event.Signalled{Signal: int(c.Uint())}, true
}

// optionOf reads: set 'name' configuration option to value.
func optionOf(record *timeline.Record) (name, value []byte, ok bool) {
	c := after(record, "'")
	name = c.Until("' configuration option to ")
	return name, c.Rest(), c.OK()
}

func decodeOptionSet(record *timeline.Record) (event.OptionSet, bool) {
	name, value, ok := optionOf(record)
	return event.OptionSet{Name: string(name), Value: string(value)}, ok
}

func decodeUpstreamsSet(record *timeline.Record) (event.UpstreamsSet, bool) {
	_, value, ok := optionOf(record)
	return event.UpstreamsSet{Upstreams: addressesIn(gjson.ParseBytes(value))}, ok
}

// addressesIn flattens the forms of a URI option: a string, a port, {"uri": …} and lists of them.
func addressesIn(option gjson.Result) []string {
	addresses := []string{}
	for _, item := range option.Array() {
		if item.IsObject() {
			item = item.Get("uri")
		}
		if address, _, _ := strings.Cut(string(withoutLogin([]byte(item.String()))), "?"); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func decodeReadOnlyOption(record *timeline.Record) (event.ModeSet, bool) {
	_, value, _ := optionOf(record)
	writable := string(value) == "false"
	return event.ModeSet{Writable: writable}, writable || string(value) == "true"
}

func decodeSwitchedToReadOnly(record *timeline.Record) (event.ModeSet, bool) {
	c := after(record, " - ")
	return event.ModeSet{Reason: string(c.Rest())}, true
}
