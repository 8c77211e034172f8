//go:build linux || darwin

package index

import "syscall"

func freeSpace(dir string) (bytes uint64, known bool) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err == nil && stat.Blocks > 0
}
