package opensearchapi

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// jsonValue gathers one JSON answer from the lines that it spans.
type jsonValue struct {
	text      strings.Builder
	firstLine int
	depth     int

	counted, lines int // line breaks in the text up to an offset
}

func opensJSON(line string) bool {
	line = strings.TrimSpace(line)
	if rest, isArray := strings.CutPrefix(line, "["); isArray {
		line = strings.TrimSpace(rest)
		return line == "" || line[0] == '{' || line[0] == ']'
	}
	return strings.HasPrefix(line, "{")
}

// continuesJSON is false for the prompt that follows an answer that was cut short.
func continuesJSON(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || strings.ContainsAny(line[:1], `"{}],`) || opensJSON(line) || gjson.Valid(strings.TrimSuffix(line, ","))
}

func (v *jsonValue) isOpen() bool { return v.depth > 0 }

// take adds a line up to the end of the value, and returns the rest of it.
func (v *jsonValue) take(line string, number int) (rest string) {
	if !v.isOpen() {
		v.firstLine, line = number, strings.TrimSpace(line)
	}
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			v.depth++
		case c == '}' || c == ']':
			if v.depth--; v.depth == 0 {
				v.text.WriteString(line[:i+1])
				return line[i+1:]
			}
		}
	}
	v.text.WriteString(line)
	v.text.WriteByte('\n')
	return ""
}

// lineOf returns the line on which a part of the value starts. It counts from the part that was last asked for.
func (v *jsonValue) lineOf(part gjson.Result) int {
	if text := v.text.String(); 0 < part.Index && part.Index <= len(text) {
		v.lines += strings.Count(text[min(v.counted, part.Index):part.Index], "\n") - strings.Count(text[part.Index:max(v.counted, part.Index)], "\n")
		v.counted = part.Index
	}
	return v.firstLine + v.lines
}

// endJSON reads the answer gathered so far, whole or not.
func (r *reader) endJSON() {
	if r.json.text.Len() == 0 {
		return
	}
	r.listing++
	if r.readJSON(gjson.Parse(r.json.text.String())) && r.json.isOpen() {
		r.out.Damage(r.json.firstLine, "the JSON answer that starts here is cut short")
	}
	r.json = jsonValue{}
}

// readJSON reports whether the answer is from an endpoint that we know.
func (r *reader) readJSON(answer gjson.Result) (known bool) {
	switch {
	case answer.IsArray():
		return r.catRows(answer)
	case answer.Get("timestamp").Exists(): // a log record
		return false
	case answer.Get("version.lucene_version").Exists():
		r.cluster(answer, answer.Get("name").Str, event.Release(answer.Get("version.number").Str))
		return true
	case answer.Get("indices").IsObject():
		return r.indices(answer.Get("indices"))
	case answer.Get("metadata.indices").IsObject() || answer.Get("routing_table.indices").IsObject():
		r.clusterState(answer)
		return true
	case answer.Get("current_state").Exists() && answer.Get("primary").IsBool():
		r.explanation(answer)
		return true
	case answer.Get("follower_index").Exists() && answer.Get("status").Exists():
		r.follower(answer)
		return true
	case answer.Get("active_primary_shards").Exists() || strings.HasPrefix(answer.Get("error.reason").Str, "unable to find any unassigned shards"):
		r.recognise(r.json.firstLine)
		return true
	}
	for name, index := range answer.ForEach {
		if index.IsObject() {
			known = r.settings(name.Str, index) || r.recoveries(name.Str, index.Get("shards")) || known
		}
	}
	return known
}

func (r *reader) catRows(rows gjson.Result) (known bool) {
	faulted := false
	for _, object := range rows.ForEach {
		var columns, cells []string
		for column, cell := range object.ForEach {
			columns, cells = append(columns, column.Str), append(cells, cell.String())
		}
		endpoint, columns := endpointOf(columns)
		if endpoint == nil || !strings.HasSuffix(object.Raw, "}") {
			break
		}
		known = true
		if line := r.json.lineOf(object); !endpoint.read(r, line, rowOf(columns, cells)) && !faulted {
			faulted = true
			r.out.Damage(line, endpoint.fault(columns))
		}
	}
	return known
}

// setting finds a setting of an index, nested or flat, given or default.
func setting(index gjson.Result, name string) (value gjson.Result) {
	flat := `index\.` + strings.ReplaceAll(name, ".", `\.`)
	for _, path := range []string{"settings.index." + name, "settings." + flat, "defaults.index." + name, "defaults." + flat} {
		if value = index.Get(path); value.Exists() {
			break
		}
	}
	return value
}

func (r *reader) settings(name string, index gjson.Result) (known bool) {
	replication := setting(index, "replication.type")
	if kind := strings.ToUpper(replication.Str); kind == "SEGMENT" || kind == "DOCUMENT" {
		r.event(r.json.lineOf(replication), event.ReplicationType{Index: name, Segment: kind == "SEGMENT"})
		known = true
	}
	durability, uuid := setting(index, "translog.durability"), setting(index, "uuid")
	if !durability.Exists() && !uuid.Exists() {
		return known
	}
	if !durability.Exists() {
		durability = uuid
	}
	r.event(r.json.lineOf(durability), event.IndexListed{
		Index: name, UUID: uuid.Str, Async: strings.EqualFold(durability.Str, "async"),
		RemoteStore: setting(index, "remote_store.enabled").Bool(), MaxRetries: int(setting(index, "allocation.max_retries").Int()),
	})
	return true
}

// indices reads _segments, _stats and _shard_stores, which are laid out alike.
func (r *reader) indices(indices gjson.Result) (known bool) {
	uuids := map[string]string{}
	for name, index := range indices.ForEach {
		if uuids[name.Str] = index.Get("uuid").Str; index.Get("primaries").Exists() && !index.Get("shards").Exists() && !known {
			r.out.Damage(r.json.lineOf(index), "_stats lacks ?level=shards, so its copies cannot be compared")
			known = true
		}
	}
	for shard, copies := range shardsOf(indices) {
		if stores := copies.Get("stores"); stores.IsArray() {
			r.stores(shard, stores)
			known = true
			continue
		}
		for _, held := range copies.ForEach {
			known = r.segmentsOfCopy(shard, held) || r.measuredCopy(shard, uuids[shard.Index], held) || held.Get("routing.primary").IsBool() || known
		}
	}
	return known
}

func (r *reader) segmentsOfCopy(shard event.ShardID, held gjson.Result) bool {
	routing := held.Get("routing")
	if !routing.Get("primary").IsBool() || !held.Get("num_search_segments").Exists() {
		return false
	}
	listed := event.CopyListed{
		ShardID: shard, Primary: routing.Get("primary").Bool(), State: routing.Get("state").Str,
		NodeID: routing.Get("node").Str, MovingToID: routing.Get("relocating_node").Str,
	}
	r.member(r.json.lineOf(routing), "", listed.NodeID)
	r.event(r.json.lineOf(routing), listed)
	for name, segment := range held.Get("segments").ForEach {
		// The flag comes after the counts, so those are whole if it is there.
		if searchable := segment.Get("search"); searchable.IsBool() && segment.Get("num_docs").Exists() {
			r.event(r.json.lineOf(segment), event.SegmentListed{
				ShardID: shard, Listing: r.listing, Primary: listed.Primary, NodeID: listed.NodeID, Segment: name.Str,
				Docs: segment.Get("num_docs").Int(), Deleted: segment.Get("deleted_docs").Int(), Searchable: searchable.Bool(),
			})
		}
	}
	return true
}

func (r *reader) recoveries(index string, shards gjson.Result) (known bool) {
	if !shards.IsArray() {
		return false
	}
	for _, recovery := range shards.ForEach {
		shard, ok := row{"index": index, "shard": recovery.Get("id").String()}.shard()
		source, target, primary := recovery.Get("source"), recovery.Get("target"), recovery.Get("primary")
		if !ok || !primary.IsBool() || !recovery.Get("stage").Exists() {
			continue
		}
		known = true
		listed := event.RecoveryListed{ShardID: shard, Source: source.Get("name").Str, Target: target.Get("name").Str, Role: event.AsReplica}
		if primary.Bool() {
			listed.Role = event.AsPrimary
		}
		line := r.json.lineOf(recovery.Get("type"))
		r.member(line, listed.Source, source.Get("id").Str)
		r.member(line, listed.Target, target.Get("id").Str)
		origin := event.OriginListed{
			ShardID: shard, Node: listed.Target, Done: recovery.Get("stage").Str == "DONE",
			Origin: originOf(recovery.Get("type").Str, source.Get("bootstrap_new_history_uuid")),
		}
		if origin.Origin == event.FromSnapshot {
			origin.Snapshot = source.Get("repository").Str + ":" + source.Get("snapshot").Str
		}
		r.out.Event("", line, stampOf(time.UnixMilli(recovery.Get("start_time_in_millis").Int())), origin)
		if recovery.Get("type").Str == "PEER" && recovery.Get("stage").Str == "DONE" && listed.Source != "" && listed.Target != "" {
			r.out.Event("", line, stampOf(time.UnixMilli(recovery.Get("stop_time_in_millis").Int())), listed)
		}
	}
	return known
}
