//go:build !windows

package atomicfile

import (
	"os"
	"syscall"
)

// SpaceIn asks the file system of a directory.
func SpaceIn(dir string) (Space, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(disk.Bsize)
	return Space{int64(disk.Bavail * block), int64(block)}, nil
}
