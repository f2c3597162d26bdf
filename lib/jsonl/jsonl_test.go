package jsonl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readAll(path string) (got []string) {
	for n, err := range Read[int](path) {
		if err != nil {
			got = append(got, "damaged")
		} else {
			got = append(got, fmt.Sprint(n))
		}
	}
	return got
}

func TestTornLineIsDroppedAndDamageIsPassed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte("1\noops\n2\n"+strings.Repeat("3", 10_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(readAll(path)); got != "[1 damaged 2]" {
		t.Errorf("before appending: %s", got)
	}
	log, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(log.Append(4), log.Close()); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(readAll(path)); got != "[1 damaged 2 4]" {
		t.Errorf("after appending: %s", got)
	}
}
