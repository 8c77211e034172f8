// Package catalog is the table of systems. A new system is a parser package, a
// detector package, its events, and one row here.
package catalog

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/opensearch"
	"github.com/replforensics/replforensics/detectors/tarantool"
	"github.com/replforensics/replforensics/detectors/vshard"
	"github.com/replforensics/replforensics/detectors/xdcr"
	"github.com/replforensics/replforensics/internal/evidence/identity"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/cbcollect"
	"github.com/replforensics/replforensics/parsers/collected"
	"github.com/replforensics/replforensics/parsers/console"
	"github.com/replforensics/replforensics/parsers/goxdcr"
	opensearchlog "github.com/replforensics/replforensics/parsers/opensearch"
	"github.com/replforensics/replforensics/parsers/opensearchapi"
	"github.com/replforensics/replforensics/parsers/opensearchstore"
	tarantoollog "github.com/replforensics/replforensics/parsers/tarantool"
	"github.com/replforensics/replforensics/parsers/xdcrdiffer"
	"github.com/replforensics/replforensics/timeline"
	opensearchevent "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// System is all that the driver knows of a family of servers.
type System struct {
	ID         timeline.System
	Logs       []*parsers.Log
	Documents  []*parsers.Document
	Binaries   []*parsers.Binary
	Detectors  []*detectors.Detector
	Accountant *detectors.Accountant

	RunsOn    timeline.System // whose nodes it uses, if it has none of its own
	Identity  identity.Rules  // may be left out
	Heartbeat time.Duration   // how often an idle server logs, if it does
	SideLog   string          // the name of a log format that says nothing about replication
}

// Systems is in the order in which a line is offered to the log grammars.
var Systems = []System{
	{
		ID: timeline.XDCR, Logs: goxdcr.Logs, Documents: slices.Concat(cbcollect.Documents, xdcrdiffer.Documents),
		Detectors: xdcr.Detectors, Accountant: xdcr.Accountant,
		Identity: identity.XDCR, Heartbeat: 10 * time.Second,
	},
	{
		ID: timeline.OpenSearch, Logs: opensearchlog.Logs, Documents: opensearchapi.Documents, Binaries: opensearchstore.Binaries,
		Detectors: opensearch.Detectors, Accountant: opensearch.Accountant,
		Identity: identity.OpenSearch, SideLog: opensearchevent.SideLog,
	},
	{
		ID: timeline.Tarantool, Logs: tarantoollog.Logs, Documents: console.Documents,
		Detectors: tarantool.Detectors, Accountant: tarantool.Accountant,
		Identity: identity.Tarantool,
	},
	{ID: timeline.Vshard, RunsOn: timeline.Tarantool, Detectors: vshard.Detectors, Accountant: vshard.NewAccountant(tarantool.Accountant)},
}

// The columns of Systems, each joined in its order.
var (
	IDs         = column(func(s System) []timeline.System { return []timeline.System{s.ID} })
	Logs        = column(func(s System) []*parsers.Log { return s.Logs })
	Documents   = append(column(func(s System) []*parsers.Document { return s.Documents }), collected.Document)
	Binaries    = column(func(s System) []*parsers.Binary { return s.Binaries })
	Detectors   = column(func(s System) []*detectors.Detector { return s.Detectors })
	Accountants = column(func(s System) []*detectors.Accountant { return []*detectors.Accountant{s.Accountant} })
)

func column[T any](of func(System) []T) (all []T) {
	for _, system := range Systems {
		all = append(all, of(system)...)
	}
	return all
}

// ServerOf returns the system whose nodes a system's signatures read.
func ServerOf(id timeline.System) timeline.System {
	for _, system := range Systems {
		if system.ID == id && system.RunsOn != "" {
			return system.RunsOn
		}
	}
	return id
}
