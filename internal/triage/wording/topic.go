package wording

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

const otherProduct = "other"

// topic is which systems a ticket may be about.
type topic struct {
	named   []timeline.System // by its logs or by a product's name
	foreign bool              // it is about a product without signatures
	terms   []mention
}

func topicOf(ticket *text, terms []mention, logged []timeline.System) topic {
	products := ticket.products(ticket.whole())
	about, others := topic{named: slices.Clone(logged), terms: terms}, 0
	for _, product := range products {
		if product == otherProduct {
			others++
		} else {
			about.named = append(about.named, timeline.System(product))
		}
	}
	// Customers mention what surrounds their database, but they start with what the ticket is about.
	ours := len(about.named)
	about.foreign = len(logged) == 0 && slices.Contains(ticket.products(ticket.opening()), otherProduct) &&
		(others > 3*ours || others > ours && products[0] == otherProduct)
	return about
}

func (t *topic) admits(system timeline.System) bool {
	subjects, known := language().subjects[string(system)]
	host := system
	if system == timeline.Vshard {
		host = timeline.Tarantool
	}
	switch {
	case t.foreign:
		return false
	case !known || slices.Contains(t.named, system):
		return true
	case len(t.named) > 0 && !slices.Contains(t.named, host):
		return false
	}
	return slices.ContainsFunc(t.terms, func(m mention) bool { return slices.Contains(subjects, m.term) })
}
