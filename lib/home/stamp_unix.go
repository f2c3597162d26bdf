//go:build unix

package home

import (
	"fmt"
	"os"
	"syscall"
)

// Stamp changes whenever the file at path does. It is empty if there is none.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}
