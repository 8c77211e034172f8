// Package opensearch holds the opensearch signatures.
package opensearch

import "github.com/replforensics/replforensics/detectors"

// Detectors lists the signatures.
var Detectors []*detectors.Detector
