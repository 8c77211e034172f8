// Package moment reads the times that people type or paste from a log.
package moment

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

var (
	written = regexp.MustCompile(`^(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?))?[Tt_ ]*(?:(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)? *(\S*)$`)
	epoch   = regexp.MustCompile(`^([1-6]\d{9})(?:\.(\d{1,9})|(\d{3}|\d{6}))?$`)
	offset  = regexp.MustCompile(`^(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?$`)
)

// Parse reads a date, a time of day, both, or a Unix time. Without a zone it
// is UTC. A time of day takes its date from input, the period that the input covers.
// The result is all that the text names: "16:24" is a whole minute, and a date a whole day.
func Parse(text string, input timeline.Period) (timeline.Period, error) {
	trimmed := strings.Trim(text, " \t[]")
	if parts := epoch.FindStringSubmatch(trimmed); parts != nil {
		nanos, unit := fraction(parts[2] + parts[3])
		start := time.Unix(int64(number(parts[1])), int64(nanos))
		return between(start, start.Add(unit)), nil
	}
	parts := written.FindStringSubmatch(trimmed)
	if parts == nil || parts[1] == "" && parts[4] == "" {
		return timeline.Period{}, fmt.Errorf(`%q is not a time; write it as "2026-03-02 16:24:20" (UTC), "2026-03-02T17:24:20+01:00" or "16:24"`, text)
	}
	zone, err := zoneAfterTime(parts[8])
	if err != nil {
		return timeline.Period{}, fmt.Errorf("%q: %w", text, err)
	}
	clock, ok := parseClock(parts[4:8])
	if !ok {
		return timeline.Period{}, fmt.Errorf("%q: no such time of day", text)
	}
	if parts[1] == "" {
		return clock.within(input, zone, text)
	}
	year, month, day := number(parts[1]), time.Month(number(parts[2])), number(parts[3])
	date := time.Date(year, month, day, 12, 0, 0, 0, zone)
	if date.Month() != month || date.Day() != day || year < 1970 || year > 2200 {
		return timeline.Period{}, fmt.Errorf("%q: no such date between 1970 and 2200; the order is year, month, day", text)
	}
	return clock.on(date), nil
}

// clock is a time of day, and the unit of its last digit. Without a unit it is the whole day.
type clock struct {
	hour, minute, second, nanos int
	unit                        time.Duration
}

func parseClock(parts []string) (clock, bool) {
	c := clock{hour: number(parts[0]), minute: number(parts[1]), second: number(parts[2])}
	if parts[2] != "" {
		c.nanos, c.unit = fraction(parts[3])
	} else if parts[0] != "" {
		c.unit = time.Minute
	}
	return c, c.hour < 24 && c.minute < 60 && c.second <= 60
}

func (c clock) on(date time.Time) timeline.Period {
	start := time.Date(date.Year(), date.Month(), date.Day(), c.hour, c.minute, c.second, c.nanos, date.Location())
	if c.unit == 0 {
		return between(start, start.AddDate(0, 0, 1))
	}
	return between(start, start.Add(c.unit))
}

// within dates a time of day: by the only day of the input, or else by the
// only day on which the input covers that time.
func (c clock) within(input timeline.Period, zone *time.Location, text string) (timeline.Period, error) {
	first, last := input.From.UTC().In(zone), input.To.UTC().In(zone)
	if input.From.Known() && first.Format(time.DateOnly) == last.Format(time.DateOnly) {
		return c.on(first), nil
	}
	var covered []timeline.Period
	for date := first; input.From.Known() && len(covered) < 2 && c.on(date).From <= input.To; date = date.AddDate(0, 0, 1) {
		if span := c.on(date); span.To >= input.From {
			covered = append(covered, span)
		}
	}
	switch {
	case len(covered) == 1:
		return covered[0], nil
	case !input.From.Known():
		return timeline.Period{}, fmt.Errorf("%q needs a date: the input has no times", text)
	}
	return timeline.Period{}, fmt.Errorf("%q needs a date: the input runs from %s to %s", text, input.From, input.To)
}

func between(start, next time.Time) timeline.Period {
	// The epoch itself would count as unknown.
	return timeline.Period{From: max(timeline.TimeOf(start), 1), To: max(timeline.TimeOf(next)-1, 1)}
}

// Zone reads the name of a zone, or an offset.
func Zone(name string) (*time.Location, error) {
	upper := strings.ToUpper(name)
	if upper == "Z" || upper == "UTC" || upper == "GMT" {
		return time.UTC, nil
	}
	if parts := offset.FindStringSubmatch(upper); parts != nil && number(parts[2]) <= 18 {
		hours, minutes := number(parts[2]), number(parts[3])
		return time.FixedZone(fmt.Sprintf("%s%02d:%02d", parts[1], hours, minutes), number(parts[1]+"1")*(hours*3600+minutes*60)), nil
	}
	// "" and "Local" would be accepted, but this machine's zone says nothing about the nodes'.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return zone, nil
	}
	return nil, notAZone(name)
}

// zoneAfterTime refuses an abbreviation: in a pasted stamp, EST or CET may mean several zones.
func zoneAfterTime(name string) (*time.Location, error) {
	zone, err := Zone(cmp.Or(name, "UTC"))
	if err == nil && zone != time.UTC && !strings.ContainsAny(name, "/+-") {
		return nil, notAZone(name)
	}
	return zone, err
}

func notAZone(name string) error {
	return fmt.Errorf("%q is no zone; give a name such as Europe/Berlin or an offset such as +05:30", name)
}

// fraction reads the digits after a second's decimal point.
func fraction(digits string) (nanos int, unit time.Duration) {
	unit = time.Second
	for range digits {
		unit /= 10
	}
	return number(digits) * int(unit), unit
}

// number reads digits that a pattern has matched. None give zero.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
