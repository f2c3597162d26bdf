//go:build !linux

package shell

import "os"

// widen does nothing, as only Linux can resize a pipe.
func widen(*os.File) {}
