//go:build !linux

package files

import (
	"io/fs"
	"os"
)

// canHaveTwin is false: ACLs, flags and named streams cannot all be copied here, so files are changed in place.
func canHaveTwin(fs.FileInfo) bool { return false }

func copyMetadata(_, _ *os.File, _ fs.FileInfo) error { return errNoTwin }
