// Package xdcr holds the xdcr signatures.
package xdcr

import "github.com/replforensics/replforensics/detectors"

// Detectors lists the signatures.
var Detectors []*detectors.Detector
