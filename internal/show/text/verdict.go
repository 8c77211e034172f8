package text

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var tints = map[detectors.DataStatus]color.Attribute{
	detectors.Lost: color.FgRed, detectors.Diverged: color.FgRed,
	detectors.Stalled: color.FgYellow, detectors.Unknown: color.FgYellow,
	detectors.Behind: color.FgCyan, detectors.Whole: color.FgGreen,
}

// told is how many subjects of a status are told in full. The rest take one line.
func (s *screen) told(group report.StatusGroup) int {
	switch count := len(group.Accounts); {
	case s.Verbose || count == 1:
		return count
	case group.Status.Harmed():
		return min(count, 5)
	case group.Status == detectors.Stalled:
		return min(count, 3)
	case group.Status == detectors.Unknown:
		return min(count, 2)
	}
	return 0
}

func (s *screen) verdict(r *report.Report) {
	for _, group := range r.ByStatus() {
		lead, told := padded(report.Label(group.Status)+" ", len("NOTICE       ")), s.told(group)
		for i := range group.Accounts[:told] {
			s.account(lead, &group.Accounts[i], r.CautionsFor(&group.Accounts[i]))
		}
		if rest := group.Accounts[told:]; len(rest) > 0 {
			count := phrase.Count(len(rest), "subject")
			if told > 0 {
				count = fmt.Sprint(len(rest), " more")
			}
			s.paragraph(lead, count+": "+report.Subjects(rest)+" (--verbose shows each)", color.Bold, tints[group.Status])
			s.cautionsOf(rest)
			s.blankLine()
		}
	}
	for _, request := range r.CollectRequests() {
		s.command("COLLECT      ", request.Purpose(), request.Line())
		s.blankLine()
	}
	s.notices(r.Notices())
}

func (s *screen) account(lead string, a *report.Account, cautions []string) {
	s.paragraph(lead, a.Summary, color.Bold, tints[a.Status])
	s.paragraph(strings.Repeat(" ", width(lead)), a.Scope())
	label := "  Keys    "
	if !a.KeysExact {
		label = "  At risk "
	}
	s.items(label, s.someKeys(a.Hit(), a.Unnamed()))
	s.items("  Mended  ", s.someKeys(report.KeyNames(a.Mended), 0))
	s.items("  Now     ", s.unsaid(slices.Concat(cautions, a.Actions))...)
	if len(a.Keys)+len(a.Docs) > 0 {
		s.unsaid(a.ExplainedBy) // these findings need not repeat the keys
	}
	s.commands(a.Commands)
	// A finding tells the proof below, and whole data needs none on the first screen.
	if s.Verbose || len(a.ExplainedBy) == 0 && a.Status.Compare(detectors.Unknown) < 0 {
		s.evidence(a.Evidence)
	}
	s.items("  Need    ", s.abridged(a.ToConfirm, 4)...)
	s.blankLine()
}

// cautionsOf says what must not be done to subjects that share a line. Findings say their own.
func (s *screen) cautionsOf(accounts []report.Account) {
	var cautions []string
	for i := range accounts {
		cautions = append(cautions, accounts[i].Cautions...)
	}
	cautions = slices.DeleteFunc(phrase.Distinct(cautions), func(caution string) bool { return s.said[caution] })
	s.items("  Now     ", s.abridged(cautions, 10)...)
}

func (s *screen) someKeys(names []string, unnamed int64) string {
	if len(names) == 0 {
		return ""
	}
	list := strings.Join(s.abridged(names, 6), ", ")
	if unnamed > 0 {
		list += fmt.Sprintf("; %d others are not listed", unnamed)
	}
	return list
}

func (s *screen) notices(notices []report.Notice) {
	const shown = 4
	for i, notice := range notices {
		if i == shown && !s.Verbose {
			s.items("NOTICE       ", moreOf(len(notices)-shown))
			break
		}
		claim := notice.Claim
		if notice.Time.Known() {
			claim = notice.Time.UTC().Format(time.DateTime) + " UTC: " + claim
		}
		s.items("NOTICE       ", strings.TrimSpace(claim+"   "+notice.Where()))
		if notice.Command != nil {
			s.commands([]report.Command{*notice.Command})
		}
	}
	if len(notices) > 0 {
		s.blankLine()
	}
}
