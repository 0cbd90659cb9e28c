//go:build !linux

package archive

import "os"

func reserve(*os.File, int64) error { return nil }
