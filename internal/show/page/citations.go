package page

// ChangeCitations changes every citation of a line, for input that was cut out of other text.
func (a *Analysis) ChangeCitations(change func(source *string, line *int)) {
	for _, group := range a.Verdict {
		for _, subject := range group.Subjects.Shown {
			changeSteps(subject.Steps, change)
		}
	}
	for _, finding := range a.Findings.Shown {
		changeSteps(finding.Steps, change)
	}
	for i := range a.Notices.Shown {
		change(&a.Notices.Shown[i].Source, &a.Notices.Shown[i].Line)
	}
	for i := range a.Explorer.Records {
		change(&a.Explorer.Records[i].source, &a.Explorer.Records[i].line)
	}
	for _, node := range a.Nodes.Shown {
		for i := range node.Notable {
			change(&node.Notable[i].Source, &node.Notable[i].Line)
		}
	}
}

func changeSteps(steps []step, change func(source *string, line *int)) {
	for i := range steps {
		s := &steps[i]
		for j := range s.Excerpt {
			if source := s.Source; s.Excerpt[j].Line > 0 {
				change(&source, &s.Excerpt[j].Line)
			}
		}
		change(&s.Source, &s.Line)
	}
}
