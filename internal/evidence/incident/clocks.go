package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// What a zone may rest on.
const (
	zoneFlag      = "--tz"
	collectScript = "the collect script"
)

func (in *Incident) checkZoneNames() error {
	var names []string
	for _, node := range in.nodes {
		names = append(names, node.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(in.options.Zones)) {
		if name != "" && len(names) > 0 && !slices.Contains(names, name) {
			return fmt.Errorf("%s: no node is called %q; the input has %s", zoneFlag, name, phrase.Some(names, 30))
		}
	}
	return nil
}

// setClocks remembers what it measures, since that reads events and rows from all over the index.
func (in *Incident) setClocks() {
	defer in.keepCoverage()
	defer clear(in.garbled) // a run that recalls the clocks must warn of the same
	in.setYears(time.Now())
	for _, node := range in.nodes {
		in.setStatedZone(node)
	}
	in.undoClockSteps()
	for _, node := range in.nodes {
		in.markShuffled(node)
	}

	var remembered []measuredClock
	if in.recall(in.question("clocks"), &remembered) && len(remembered) == len(in.nodes) {
		for i, node := range in.nodes {
			remembered[i].restore(&node.Clock)
		}
		return
	}
	for _, system := range catalog.Systems {
		if system.RunsOn == "" {
			system.Identity.SetClocks(in.Nodes(system.ID), in)
		}
	}
	remembered = nil
	for _, node := range in.nodes {
		remembered = append(remembered, measuredOf(node.Clock))
	}
	in.remember(in.question("clocks"), remembered)
}

func (in *Incident) keepCoverage() {
	for _, node := range in.nodes {
		node.KeepCoverage()
	}
}

// setStatedZone takes the zone that the user gives, or else that of the host, as
// the collect script or a log collector saw it, unless the node states another.
func (in *Incident) setStatedZone(node *timeline.Node) {
	clock := &node.Clock
	if clock.Zone = cmp.Or(in.options.Zones[node.Name], in.options.Zones[""]); clock.Zone != nil {
		clock.ZoneBasis = zoneFlag
		return
	}
	var zone *time.Location
	var basis string
	var stated, collectorAt timeline.Stamp
	for _, stream := range node.Streams {
		if stream.Dump {
			continue
		}
		if stream.Last.Form == timeline.Zoned && stream.Last.Nominal() > stated.Nominal() {
			stated = stream.Last
		}
		if collected := stream.Source.Collected; collected != nil && collected.Zone != nil {
			zone, basis = collected.Zone, collectScript
		} else if stream.HasCollectorZone && basis != collectScript && stream.Last.Wall > collectorAt.Wall {
			zone, basis, collectorAt = timeline.FixedZone(stream.CollectorZone), "its collector's times", stream.Last
		}
	}
	if zone == nil {
		return
	}
	if _, east := stated.Nominal().UTC().In(zone).Zone(); stated.Form == timeline.NoStamp || int32(east) == stated.Offset {
		clock.Zone, clock.ZoneBasis, clock.HostZone = zone, basis, true
	}
}

// measuredClock is the part of a clock that was worked out from the data. Such a zone is a fixed offset.
type measuredClock struct {
	ZoneSeconds            int32
	ZoneBasis, OffsetBasis string
	Offset, Margin         time.Duration
}

func measuredOf(clock timeline.Clock) measuredClock {
	_, seconds := time.Unix(0, 0).In(cmp.Or(clock.Zone, time.UTC)).Zone()
	return measuredClock{int32(seconds), clock.ZoneBasis, clock.OffsetBasis, clock.Offset, clock.Margin}
}

func (m measuredClock) restore(clock *timeline.Clock) {
	clock.Offset, clock.Margin, clock.OffsetBasis = m.Offset, m.Margin, m.OffsetBasis
	if m.ZoneBasis != clock.ZoneBasis {
		clock.Zone, clock.ZoneBasis = timeline.FixedZone(m.ZoneSeconds), m.ZoneBasis
	}
}
