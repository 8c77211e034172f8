// Package timeline is the vocabulary that parsers, the index and detectors
// share: sources, nodes, time, log records, typed events and WAL rows.
package timeline
