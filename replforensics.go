// Package replforensics runs an analysis from Go: paths and detectors in, a report out.
package replforensics

import (
	"context"
	"errors"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/report"
)

// Options say what to read. Only Paths is needed: files, folders or archives.
// IndexDir, Zones and ShardIndex do what --index, --tz and --shard-index do.
type Options = incident.Options

// Evidence is input that has been read. It is a detectors.Input, and its
// Analyze method runs detectors on it.
type Evidence = incident.Incident

// Signatures returns the built-in detectors.
func Signatures() []*detectors.Detector { return slices.Clone(catalog.Detectors) }

// Analyze gives the data verdict on the input, and the findings of the
// detectors. Credentials in the report are masked.
func Analyze(ctx context.Context, options Options, selected ...*detectors.Detector) (answer *report.Report, err error) {
	err = Examine(ctx, options, func(evidence *Evidence) error {
		if answer, err = evidence.Analyze(selected); err == nil {
			answer = (*redact.Redactor)(nil).Report(answer)
		}
		return err
	})
	return answer, err
}

// Examine reads the input, and calls use while it is open. A failure to read
// the index is returned even if use did not notice it.
func Examine(ctx context.Context, options Options, use func(*Evidence) error) error {
	evidence, err := incident.Open(ctx, options)
	if err != nil {
		return err
	}
	err = use(evidence)
	if failure := evidence.Err(); failure != nil {
		err = failure
	}
	return errors.Join(err, evidence.Close())
}
