package timeline

import (
	"fmt"
	"strconv"
)

// GapCause says why records may be missing.
type GapCause string

// The causes that a reader finds in a file, and puts into a Flaw.
const (
	Unreadable GapCause = "unreadable" // bytes were lost, or a record is garbled
	Filtered   GapCause = "filtered"   // only some records were kept, as by grep or a search
	Cut        GapCause = "cut"        // records lack their ends, as after cut -c
	Suppressed GapCause = "suppressed" // a collector says that it dropped records
	OnePage    GapCause = "one-page"   // an export says that there are more records than it holds
	Undated    GapCause = "undated"    // nothing tells whether this dump or another of its node is the later
	StepsBack  GapCause = "steps-back" // nothing tells whether a clock was set back or an older file was pasted on
)

// The causes that follow from which files a node has.
const (
	NoLog       GapCause = "no-log"
	NoTimes     GapCause = "no-times"
	NoInfo      GapCause = "no-info"
	Momentary   GapCause = "momentary"
	BeginsLater GapCause = "begins-later"
	EndsEarlier GapCause = "ends-earlier"
	MissingFile GapCause = "missing-file"
)

// Flaw says that a stream does not hold all that its writer logged.
type Flaw struct {
	Cause    GapCause
	Line     int   // where it shows; zero if nowhere in particular
	From, To Stamp // of the records around what is missing; without them it concerns the whole stream
	// MayBeChance says that it shows only in how alike the records are, as those of a short file may be by themselves.
	MayBeChance bool
}

// String is a clause about the file that has the flaw.
func (f Flaw) String() string {
	text := "part of it could not be read"
	switch f.Cause {
	case Filtered:
		text = "it holds only some of its log's records, as after grep"
	case Cut:
		text = "records are cut short"
	case Suppressed:
		text = "the collector suppressed messages"
	case OnePage:
		text = "it is only one page of an export"
	case StepsBack:
		text = "time steps back, as after a clock was set or an older file was pasted on; the times give the order"
	case Undated:
		text = "nothing tells whether this dump or another of its node is the later, so the last by path counts"
	}
	if f.Line > 0 {
		text += " (line " + strconv.Itoa(f.Line) + ")"
	}
	return text
}

// Gap is a period in which a node may have logged what the input lacks.
type Gap struct {
	Period
	Cause  GapCause
	Node   *Node
	Source *Source // the flawed file, or the one before a missing file
	Line   int
	Next   *Source // the file after a missing one, if any
}

// String is a clause that names the node or the file.
func (g Gap) String() string {
	log := "the log of " + g.Node.Name
	switch g.Cause {
	case NoLog:
		return "no log of " + g.Node.Name
	case NoTimes:
		return log + " has no times"
	case NoInfo:
		return log + " has no INFO records, so it is filtered or its level is raised"
	case Momentary:
		return log + " shows only one moment"
	case BeginsLater:
		return log + " begins only at " + g.To.String()
	case EndsEarlier:
		return log + " ends at " + g.From.String()
	case MissingFile:
		return fmt.Sprintf("%s is missing %s", log, g.Period)
	case Filtered:
		return g.Source.Path + " is filtered"
	case Cut:
		return "records of " + g.Source.Path + " are cut short"
	case Suppressed:
		return "messages were suppressed at " + g.place()
	case OnePage:
		return g.Source.Path + " is only one page of an export"
	case StepsBack:
		return "time steps back at " + g.place() + ", so its order is unknown or a part is missing"
	case Undated:
		return "nothing tells which dumps of " + g.Node.Name + " are the latest"
	}
	return "not all of " + g.Source.Path + " could be read"
}

// IsFilter reports whether records were picked from the log, so that any may be missing.
func (g Gap) IsFilter() bool { return g.Cause == Filtered || g.Cause == NoInfo }

func (g Gap) place() string {
	if g.Line == 0 {
		return g.Source.Path
	}
	return g.Source.Path + ":" + strconv.Itoa(g.Line)
}

// Remedy says which file to get, from which node.
func (g Gap) Remedy() string {
	from := "from " + g.Node.Name + ": "
	if g.Node.Observer { // it is no host
		from = ""
	}
	switch g.Cause {
	case NoLog, NoTimes:
		return from + "its log, as the server wrote it"
	case NoInfo:
		return from + "its whole log, at the default level"
	case Momentary:
		return from + "its whole log"
	case BeginsLater, EndsEarlier:
		return from + "its log " + g.Period.String()
	case MissingFile:
		if g.Next == nil {
			return from + "the log files that follow " + g.Source.Path
		}
		return from + "the log files between " + g.Source.Path + " and " + g.Next.Path
	case Suppressed:
		return from + "a log that did not pass through the rate limit that cut " + g.Source.Path
	case OnePage:
		return from + "the other pages of " + g.Source.Path + ", or the log file itself"
	case StepsBack:
		return from + "each file of its log on its own, under its own name"
	case Undated:
		return from + "one new set of dumps, to be analyzed without the others"
	}
	return from + "the whole of " + g.Source.Path + ", as the server wrote it"
}
