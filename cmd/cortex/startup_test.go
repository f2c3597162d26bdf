package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cortex/lib/cortextest"
)

// Every `cortex exec` pays for every package's variables and init functions. Allocations stand in for
// the time, as they do not vary.
func TestStartsLight(t *testing.T) {
	const budget = 800
	cmd := exec.Command(filepath.Join(cortextest.Bin(t), "cortex"), "version")
	cmd.Env = append(cortextest.Environ(t, cortextest.TempDir(t)), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatal(err)
	}
	total, heavy := 0, ""
	for line := range strings.Lines(string(trace)) {
		var allocations int
		_, counts, _ := strings.Cut(line, "bytes, ")
		if _, err := fmt.Sscanf(counts, "%d allocs", &allocations); err == nil && allocations > 30 {
			heavy += line
		}
		total += allocations
	}
	if total == 0 || total > budget {
		t.Errorf("starting makes %d allocations, want at most %d; use sync.OnceValue, or drop an import:\n%s", total, budget, heavy)
	}
}
