package history

import "github.com/replforensics/replforensics/detectors"

// Bucket tells the life of one bucket. The error for an unknown one names those that the input has.
func Bucket(in detectors.Input, id int) ([]Entry, error) { return nil, nil }
