package opensearch

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

// A JSON record spreads its stack trace over many lines, and a paste may end
// anywhere in it. So it is read field by field, as far as it goes.

// readJSON takes the fields in any order, as log shippers rewrite them.
func (h *header) readJSON(line []byte) bool {
	if len(line) == 0 || line[0] != '{' {
		return false
	}
	if h.readServersOrder(line) {
		return true
	}
	for rest := line[1:]; len(rest) > 0; {
		var key, value []byte
		if key, rest = nextKey(rest); key == nil {
			break
		}
		if string(key) == "message" && scan.HasPrefix(rest, `"`) {
			if h.message = rest[1:]; h.node != nil && h.isComplete() {
				return true
			}
		}
		switch value, rest = nextValue(rest); string(key) {
		case "timestamp":
			h.stamp, _ = scan.Stamp(value)
		case "level":
			h.level = value
		case "component":
			h.logger = value
		case "node.name":
			h.node = value
		}
	}
	return h.node != nil && h.message != nil && h.isComplete()
}

// readServersOrder is the quick way through a record that no shipper has touched.
func (h *header) readServersOrder(line []byte) bool {
	c := scan.At(line)
	c.Expect(`{"type": "server", "timestamp": "`)
	var read header
	read.stamp, _ = scan.Stamp(c.Until(`"`))
	c.Expect(`, "level": "`)
	read.level = c.Until(`"`)
	c.Expect(`, "component": "`)
	read.logger = c.Until(`"`)
	c.Expect(`, "cluster.name": "`)
	c.Until(`"`)
	c.Expect(`, "node.name": "`)
	read.node = c.Until(`"`)
	c.Expect(`, "message": "`)
	if read.message = c.Rest(); !c.OK() || !read.isComplete() {
		return false
	}
	*h = read
	return true
}

func (h *header) isComplete() bool {
	return h.stamp.Form != timeline.NoStamp && levelOf(h.level) != timeline.NoLevel && len(h.logger) > 0
}

// nextKey returns nil at the end of the object. Otherwise rest starts at the key's value.
func nextKey(text []byte) (key, rest []byte) {
	key, rest, ok := nextString(text)
	if !ok || !scan.HasPrefix(rest, ":") {
		return nil, nil
	}
	return key, skipBlanks(rest[1:])
}

// nextValue steps over a value, and returns it if it is a string.
func nextValue(text []byte) (value, rest []byte) {
	depth := 0
	for len(text) > 0 {
		switch text[0] {
		case '"':
			if value, text = stringBody(text[1:]); depth == 0 {
				return value, text
			}
			continue
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth < 0 || depth == 0 && text[0] == ',' {
			break
		}
		text = text[1:]
	}
	return nil, text
}

// nextString reads the string that follows a separator.
func nextString(text []byte) (body, rest []byte, ok bool) {
	for len(text) > 0 && (text[0] <= ' ' || text[0] == ',') {
		text = text[1:]
	}
	if len(text) == 0 || text[0] != '"' {
		return nil, text, false
	}
	body, rest = stringBody(text[1:])
	return body, rest, true
}

// stringBody splits text at the quote that ends a string, or at its end.
func stringBody(text []byte) (body, rest []byte) {
	for from := 0; ; {
		length := bytes.IndexByte(text[from:], '"')
		if length < 0 {
			return text, nil
		}
		end, backslashes := from+length, 0
		for backslashes < end && text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return text[:end], text[end+1:]
		}
		from = end + 1
	}
}

// fields yields each key of a JSON record with the text from its value on.
func fields(text []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if !scan.HasPrefix(text, "{") {
			return
		}
		for key, rest := nextKey(text[1:]); key != nil && yield(string(key), rest); key, rest = nextKey(rest) {
			_, rest = nextValue(rest)
		}
	}
}

func unfoldJSON(record *timeline.Record) {
	if !scan.HasPrefix(record.Text, "{") {
		return
	}
	body, rest := stringBody(record.Message)
	message := skipBlanks(unescape(body))
	_, lines, traced := bytes.Cut(rest, []byte(`"stacktrace":`))
	if lines = skipBlanks(lines); traced && scan.HasPrefix(lines, "[") {
		message = append(make([]byte, 0, len(message)+len(lines)), message...)
		for line, rest, ok := nextString(lines[1:]); ok; line, rest, ok = nextString(rest) {
			message = append(message, '\n')
			if scan.HasPrefix(line, "at ") || scan.HasPrefix(line, "... ") {
				message = append(message, '\t')
			}
			message = append(message, unescape(line)...)
		}
	}
	record.Message = message
}

// unescape leaves a body that is cut short or garbled as it is.
func unescape(body []byte) []byte {
	if bytes.IndexByte(body, '\\') < 0 {
		return body
	}
	var text string
	if err := json.Unmarshal([]byte(`"`+string(body)+`"`), &text); err != nil {
		return body
	}
	return []byte(text)
}

// matchJSON has an entry for every record, since each names its node and cluster.
func matchJSON(record *timeline.Record) *parsers.Message {
	if message := match(record); message != nil {
		return message
	}
	return identityOnly
}
