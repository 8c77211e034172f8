// Package tarantool holds the tarantool signatures.
package tarantool

import "github.com/replforensics/replforensics/detectors"

// Detectors lists the signatures.
var Detectors []*detectors.Detector
