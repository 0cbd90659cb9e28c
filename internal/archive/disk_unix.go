//go:build linux || darwin

package archive

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock is false only if another process holds the lock: some network file systems have no locks.
func tryLock(file *os.File) bool {
	return !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// whileLocked renames or removes a locked file before the lock is given up.
func whileLocked(file *os.File, change func() error) error {
	return errors.Join(change(), file.Close())
}

func freeSpace(dir string) (uint64, bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err == nil && stat.Blocks > 0
}
