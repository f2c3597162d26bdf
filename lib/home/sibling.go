package home

import (
	"os"
	"path/filepath"
)

// binDir is resolved at start: once an upgrade has replaced the binary, the kernel no longer names it.
var binDir = func() string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return filepath.Dir(self)
}()

// Sibling is a path relative to the folder that holds this binary and the other Cortex ones.
func Sibling(elem ...string) string { return filepath.Join(binDir, filepath.Join(elem...)) }
