package model

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// FindClaude returns the path of the pinned Claude Code. It never falls back to the developer's own.
func FindClaude() (string, error) { return findClaude() }

var findClaude = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	path := filepath.Join(filepath.Dir(string(goMod)), ".tools/engines/node_modules/.bin/claude")
	if _, err := os.Stat(path); err != nil {
		return "", errors.New("the pinned Claude Code is not installed; run `make engines`")
	}
	return path, nil
})

// Claude is FindClaude for a test, which it skips if there is none.
func Claude(t testing.TB) string {
	t.Helper()
	path, err := FindClaude()
	if err != nil {
		t.Skip(err)
	}
	return path
}
