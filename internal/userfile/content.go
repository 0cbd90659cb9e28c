package userfile

import "os"

// HasContent reports whether writing to path would lose something: it is a regular file, and not empty.
func HasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}
