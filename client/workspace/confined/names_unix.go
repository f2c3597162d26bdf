//go:build unix

package confined

import (
	"os"
	"syscall"
)

// hasOtherNames reports whether f is hard-linked.
func hasOtherNames(f *os.File) (bool, error) {
	info, err := f.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1, err
}
