package archive

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// tryLock locks a byte far past the end, because a lock on Windows also bars reads and writes.
func tryLock(file *os.File) bool {
	err := windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY,
		0, 1, 0, &windows.Overlapped{OffsetHigh: 1 << 30})
	return !errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}

// whileLocked closes first, since Windows cannot rename an open file. If another run opens it in between,
// the change fails for that same reason.
func whileLocked(file *os.File, change func() error) error {
	if err := file.Close(); err != nil {
		return err
	}
	return change()
}

func freeSpace(dir string) (uint64, bool) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, false
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return free, err == nil
}
