//go:build unix

package update

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cortex/lib/cortextest/fulldisk"
	"cortex/lib/home"
	"cortex/lib/run"
)

func TestAHandoverWithoutRoomUndoesTheSwap(t *testing.T) {
	fulldisk.Test(t, func(t *testing.T) {
		in := &Installation{dir: t.TempDir()}
		for path, text := range map[string]string{in.binary(previous): "old", in.binary(current): "new", in.path(trialFile): "hash"} {
			if err := home.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		in.trial.Lock() // as Swap leaves it
		fulldisk.Fill(t, 2)
		if err := in.Succeed(run.Handover{}); !errors.Is(err, syscall.EFBIG) {
			t.Errorf("got %v", err)
		}
		if text, _ := os.ReadFile(in.binary(current)); string(text) != "old" {
			t.Errorf("the binary is %q", text)
		}
		for _, name := range []string{handoverFile, trialFile} {
			if _, err := os.Stat(in.path(name)); err == nil {
				t.Errorf("%s is left", name)
			}
		}
	})
}

func TestATornHandoverMakesANewInstance(t *testing.T) {
	path := filepath.Join(t.TempDir(), handoverFile)
	if err := os.WriteFile(path, []byte(`{"instance":`), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(handoverVariable, path)
	if _, ok := Inherit(); ok {
		t.Error("it was taken over")
	}
}
