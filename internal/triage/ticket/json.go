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

	tickets, others int   // objects that are, and are not, tickets
	done            int64 // offset after the last of them

	pullRequests int
	lastEnvelope fields
	held         *Ticket // the latest, which takes what the end of the export says of the whole
}

// readJSON reports whether file is an export, having yielded nothing if it is
// not. If it is meant to be one, a syntax error makes it a broken one.
func (e Entry) readJSON(file section, meant bool, yield func(*Ticket) bool) bool {
	in := &export{entry: e, decoder: json.NewDecoder(file.reader()), yield: yield}
	var err error
	for err == nil {
		err = in.value(0)
	}
	rest, _ := file.after(in.decoder.InputOffset(), 0).head(headSize) // a failure is in err already
	broken := !errors.Is(err, io.EOF) && string(bytes.TrimSpace(rest)) != fence
	switch {
	case errors.Is(err, errStopped):
		return true
	case broken && !meant && in.tickets == 0:
		return false
	case broken && errors.Is(in.resume(file.after(in.done, 0)), errStopped):
		return true
	}
	if in.held != nil && in.isPage() {
		in.held.warn("the export is only a page; the tickets of its other pages are not in this file")
	}
	switch {
	case in.held != nil && !yield(in.held):
	case errors.Is(err, io.ErrUnexpectedEOF):
		yield(e.unreadable(errors.New("broken JSON export: it is cut short")))
	case broken:
		yield(e.unreadable(fmt.Errorf("broken JSON export: %w", err)))
	case in.tickets == 0:
		return in.others == 0
	case in.others > 0:
		yield(e.unreadable(fmt.Errorf("%d of its objects are no tickets", in.others)))
	}
	return true
}

// isPage reports whether the tracker said that it has more tickets than the file.
func (in *export) isPage() bool {
	last := in.lastEnvelope
	total := max(last["total"].Int(), last["total_count"].Int(), last["count"].Int())
	return total > int64(in.tickets+in.pullRequests) || last["isLast"].Type == gjson.False || last["meta"].Get("has_more").Bool() ||
		(last.has("next_page") || last.has("nextPageToken")) && !last["end_of_stream"].Bool() && !last["isLast"].Bool()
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
	if _, err := in.decoder.Token(); err != nil {
		return err
	}
	if isEnvelope {
		in.lastEnvelope = item
		return nil
	}
	in.done = in.decoder.InputOffset()
	return in.emit(item)
}

// resume goes on after a syntax error, in an export that has a ticket per line.
func (in *export) resume(rest section) error {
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
		in.pullRequests++
		return nil
	case item.has("key") && item.has("fields"):
		ticket.fromJira(item["key"].String(), item["fields"])
	case item.has("number") && (item.has("title") || item.has("body") || item.has("html_url")):
		ticket.fromGitHub(item)
	case item.has("id") && (item["subject"].Exists() || item.has("requester_id") && item.has("description")):
		ticket.fromZendesk(item)
	default:
		in.others++
		return nil
	}
	ticket.Title = decode(ticket.Title)
	previous := in.held
	if in.held, in.tickets = ticket, in.tickets+1; previous != nil && !in.yield(previous) {
		return errStopped
	}
	return nil
}

// fields are the members of a JSON object.
type fields map[string]gjson.Result

func (f fields) has(key string) bool { return f[key].Type != gjson.Null }
