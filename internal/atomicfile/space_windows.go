package atomicfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// SpaceIn asks the file system of a directory. It takes a block to be NTFS's usual one.
func SpaceIn(dir string) (Space, error) {
	var free uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	if err != nil {
		return Space{}, &os.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return Space{int64(free), 4096}, nil
}
