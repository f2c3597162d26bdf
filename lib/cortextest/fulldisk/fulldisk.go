//go:build unix

// Package fulldisk lets a test's own writes fail part way, as they do on a full disk.
package fulldisk

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const variable = "CORTEX_TEST_FULL_DISK"

// Test runs the body of a top-level test in a process of its own, as the limit would also hit other
// tests, and the log that `go test` keeps.
func Test(t *testing.T, body func(*testing.T)) {
	t.Helper()
	if os.Getenv(variable) != "" {
		body(t)
		return
	}
	alone := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	alone.Env = append(os.Environ(), variable+"=1")
	if output, err := alone.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Fill lets no file grow past size, until free is called or the test ends. It is for the body of Test.
func Fill(t *testing.T, size uint64) (free func()) {
	t.Helper()
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
		t.Fatal(err)
	}
	set := func(size uint64) {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}); err != nil {
			t.Fatal(err)
		}
	}
	set(size)
	free = func() { set(before.Cur) }
	t.Cleanup(free)
	return free
}
