package history

import "github.com/replforensics/replforensics/detectors"

// Shard tells the life of one shard. The error for an unknown one names those that the input has.
func Shard(in detectors.Input, index string, shard int) ([]Entry, error) { return nil, nil }
