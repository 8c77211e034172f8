package page

import (
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

const maxSubjects = 40 // of each status

// statusGroup is the subjects of one status. Several fold into one line.
type statusGroup struct {
	Status   detectors.DataStatus
	Count    int
	Names    string
	Subjects capped[subject]
}

// subject is an account, less what can be large.
type subject struct {
	report.Account
	Steps    []step
	Roles    *figure
	Pictures []*figure
	Tables   []*table
}

// verdict takes the report as it is, and as it may be shown.
func (c *collector) verdict(answer, shown *report.Report) (groups []statusGroup) {
	original := answer.ByStatus()
	for g, group := range shown.ByStatus() {
		accounts := upTo(maxSubjects, group.Accounts)
		folded := statusGroup{Status: group.Status, Count: len(group.Accounts), Names: report.Subjects(group.Accounts)}
		folded.Subjects.Omitted = accounts.Omitted
		for i := range accounts.Shown {
			s := c.subject(&original[g].Accounts[i], &accounts.Shown[i])
			s.Cautions = shown.CautionsFor(&s.Account)
			folded.Subjects.Shown = append(folded.Subjects.Shown, s)
		}
		groups = append(groups, folded)
	}
	return groups
}

func (c *collector) subject(original, shown *report.Account) subject {
	s := subject{Account: *shown, Steps: c.steps(original.Evidence, shown.Evidence)}
	s.Keys, s.Docs, s.Mended, s.Evidence, s.Notices, s.Detail = nil, nil, nil, nil, nil, report.Detail{}
	if c.detailBudget > 0 {
		s.Roles, s.Pictures = rolesFigure(shown.Detail.States), pictureFigures(shown.Detail.Picture)
		s.Tables = slices.Concat(hitTables(shown, c.command("salvage", "--data", shown.ID)), pictureTable(shown.Detail.Picture, c.command("analyze", "--format", "json")))
		c.spend(s.Steps, s.Roles, s.Pictures, s.Tables)
	}
	return s
}

// rolesFigure draws who was master or primary when, and who followed whom.
func rolesFigure(states []detectors.State) *figure {
	const most = 400
	p := newPlot("state", "faulty-state")
	var lanes []string
	var whole timeline.Period
	for _, state := range states[:min(len(states), most)] {
		if !slices.Contains(lanes, state.Node) {
			lanes = append(lanes, state.Node)
		}
		whole = including(whole, state.From, state.To)
		p.addState(state, slices.Index(lanes, state.Node))
	}
	if !whole.From.Known() {
		return nil
	}
	return &figure{Kind: "roles", Caption: "Who took the writes when, and who followed whom", Legend: p.used(p.order...), Option: p.option(timeAxis(whole, 0.15), lanes)}
}
