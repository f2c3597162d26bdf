//go:build unix

package home

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"cortex/lib/cortextest/fulldisk"
)

func TestSetEnvOnAFullDiskKeepsTheFile(t *testing.T) {
	fulldisk.Test(t, func(t *testing.T) {
		dir := withEnv(t, "A=1\n")
		fulldisk.Fill(t, 6)
		if err := dir.SetEnv("B", "2"); !errors.Is(err, syscall.EFBIG) || !strings.Contains(err.Error(), "cannot write "+dir.Config(".env")+": file too large") {
			t.Errorf("got %v", err)
		}
		if text, _ := os.ReadFile(dir.Config(".env")); string(text) != "A=1\n" {
			t.Errorf("it holds %q", text)
		}
	})
}
