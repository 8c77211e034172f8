//go:build !linux && !darwin

package index

// freeSpace is not needed on Windows, which allots a file's space when it is sized.
func freeSpace(string) (bytes uint64, known bool) { return 0, false }
