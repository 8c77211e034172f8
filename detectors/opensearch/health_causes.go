package opensearch

import (
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// healthCauses follows one node's log. A cluster manager logs what takes a copy
// away before it logs the health that follows, so the health betrays a log without its failures.
type healthCauses struct {
	green  bool            // and nothing was logged since that would end it without a change of health being logged
	open   map[string]bool // indices that are known to be so; a restore makes any other without a word
	failed bool            // a copy has, since the cluster was last green
}

func newHealthCauses() *healthCauses {
	return &healthCauses{open: map[string]bool{}}
}

// explains takes the next event, and is false for a change of health that those before it do not account for.
func (h *healthCauses) explains(payload timeline.Payload) bool {
	switch p := payload.(type) {
	case event.HealthChanged:
		return h.change(p)
	case event.NodeStarted, event.MembersChanged, event.ReplicasSet, event.PrimaryForced:
		h.green = false
	case event.IndexCreated:
		h.green, h.open[p.Index] = false, true
	case event.IndexDeleted:
		h.green, h.open[p.Index] = false, false
	case event.IndicesToggled:
		h.green = false
		for _, index := range p.Indices {
			h.open[index] = !p.Closed
		}
	case event.ShardFailed, event.SegmentConflict, event.CheckpointRejected, event.ReportRefused, event.ReplicaTooFarBehind:
		h.failed = true
	}
	return true
}

func (h *healthCauses) change(to event.HealthChanged) (explained bool) {
	switch {
	case to.Index == "":
		explained = true
	case to.From == "GREEN" || to.To == "RED":
		explained = h.failed
	default:
		explained = !h.green || !h.open[to.Index]
	}
	if _, known := h.open[to.Index]; !known {
		h.open[to.Index] = true
	}
	if h.green = to.To == "GREEN"; h.green {
		h.failed = false
	}
	return explained
}
