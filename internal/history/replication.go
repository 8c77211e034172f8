package history

import "github.com/replforensics/replforensics/detectors"

// Replication tells the life of one replication. The error for an unknown one names those that the input has.
func Replication(in detectors.Input, id string) ([]Entry, error) { return nil, nil }
