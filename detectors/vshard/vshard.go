// Package vshard holds the vshard signatures.
package vshard

import "github.com/replforensics/replforensics/detectors"

// Detectors lists the signatures.
var Detectors []*detectors.Detector
