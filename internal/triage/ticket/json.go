package ticket

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidwall/gjson"
)

const maxEnvelopeDepth = 8

// envelopes are the keys under which trackers put their tickets.
var envelopes = []string{"issues", "items", "results", "tickets", "ticket"}

var errStopped = errors.New("no more tickets are wanted")

// export streams the tickets of a JSON file, one in memory at a time.
type export struct {
	entry   Entry
	decoder *json.Decoder
	yield   func(*Ticket) bool

	tickets, strangers int   // objects that are, and are not, tickets
	done               int64 // offset after the last of them
}

// readJSON reports whether file is an export, having yielded nothing if it is
// not. If it is meant to be one, a syntax error makes it a broken one.
func (e Entry) readJSON(file section, meant bool, yield func(*Ticket) bool) bool {
	in := &export{entry: e, decoder: json.NewDecoder(file.reader()), yield: yield}
	var err error
	for err == nil {
		err = in.value(0)
	}
	broken := !errors.Is(err, io.EOF) && !errors.Is(err, errStopped)
	if broken && (meant || in.tickets > 0) && !errors.Is(in.salvage(file.after(in.done, 0)), errStopped) {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it is cut short")
		}
		yield(e.unreadable(fmt.Errorf("broken JSON export: %w", err)))
		return true
	}
	if in.tickets > 0 && in.strangers > 0 && !errors.Is(err, errStopped) {
		yield(e.unreadable(fmt.Errorf("%d of its objects are no tickets", in.strangers)))
	}
	return in.tickets > 0 || in.strangers == 0 && !broken
}

// value reads a ticket, or any nesting of arrays and envelopes around tickets.
func (in *export) value(depth int) error {
	token, err := in.decoder.Token()
	switch {
	case err != nil && depth == 0:
		return err
	case err != nil:
	case depth > maxEnvelopeDepth:
		err = errors.New("it is nested too deeply")
	case token == json.Delim('['):
		for err == nil && in.decoder.More() {
			err = in.value(depth + 1)
		}
		if err == nil {
			_, err = in.decoder.Token()
		}
	case token == json.Delim('{'):
		err = in.object(depth)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (in *export) object(depth int) error {
	item, isEnvelope := fields{}, false
	for in.decoder.More() {
		token, err := in.decoder.Token()
		if err != nil {
			return err
		}
		if key, _ := token.(string); slices.Contains(envelopes, key) {
			isEnvelope, err = true, in.value(depth+1)
		} else {
			var raw json.RawMessage
			err = in.decoder.Decode(&raw)
			item[key] = gjson.ParseBytes(raw)
		}
		if err != nil {
			return err
		}
	}
	if _, err := in.decoder.Token(); err != nil || isEnvelope {
		return err
	}
	in.done = in.decoder.InputOffset()
	return in.emit(item)
}

// salvage goes on after a syntax error, in an export that has a ticket per line.
func (in *export) salvage(rest section) error {
	for reader := rest.reader(); ; {
		line, err := reader.ReadBytes('\n')
		if line = bytes.Trim(line, " \t\r\n,"); bytes.HasPrefix(line, []byte("{")) && json.Valid(line) {
			err = errors.Join(in.emit(gjson.ParseBytes(line).Map()), err)
		}
		if err != nil {
			return err
		}
	}
}

func (in *export) emit(item fields) error {
	ticket := &Ticket{Source: in.entry.Source}
	switch {
	case item.has("pull_request"):
		return nil
	case item.has("key") && item.has("fields"):
		ticket.fromJira(item["key"].String(), item["fields"])
	case item.has("number") && (item.has("title") || item.has("body") || item.has("html_url")):
		ticket.fromGitHub(item)
	case item.has("id") && item.has("subject"):
		ticket.fromZendesk(item)
	default:
		in.strangers++
		return nil
	}
	if in.tickets++; !in.yield(ticket) {
		return errStopped
	}
	return nil
}

// fields are the members of a JSON object.
type fields map[string]gjson.Result

func (f fields) has(key string) bool { return f[key].Type != gjson.Null }
