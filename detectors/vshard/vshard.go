// Package vshard checks that each bucket of a sharded Tarantool cluster has
// exactly one owner, and that every row lies with its bucket.
//
// The signatures share a survey: each instance's history of _bucket, its log
// and its dumps, grouped into replicasets and clusters. Ownership is never
// judged by overlapping the wall-clock intervals of two replicasets, which
// overlap on healthy clusters too.
package vshard

import "github.com/replforensics/replforensics/detectors"

// Detectors lists the vshard signatures.
var Detectors = []*detectors.Detector{doubledBucket, lostBucket, stuckTransfer, strayRows}
