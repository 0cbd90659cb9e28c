package archive

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve claims the disk space now, where the file system can.
func reserve(file *os.File, size int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); errors.Is(err, unix.ENOSPC) {
		return &os.PathError{Op: "reserving space for", Path: file.Name(), Err: err}
	}
	return nil
}
