package update

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"

	"cortex/lib/run"
	"cortex/lib/wire"
)

const (
	handoverFile = "handover"
	// handoverVariable names that file to the successor alone. Any later start must be a new
	// instance, as it cannot know what the successor ran.
	handoverVariable = "CORTEX_HANDOVER"
)

// writeHandover does not sync: no successor outlives a crash of the machine.
func writeHandover(path string, state run.Handover) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Inherit takes over what a predecessor left, if there was one. It must come before any child is started.
func Inherit() (state run.Handover, ok bool) {
	path := os.Getenv(handoverVariable)
	if path == "" {
		return state, false
	}
	adoptChildren()
	text, err := os.ReadFile(path)
	if err == nil {
		err = errors.Join(json.Unmarshal(text, &state), os.Remove(path))
	}
	if err == nil && state.Instance == (wire.Instance{}) {
		err = errors.New("it names no instance")
	}
	if err = errors.Join(err, os.Unsetenv(handoverVariable)); err != nil {
		slog.Warn("starting as a new instance, as the handover is of no use", "error", err)
	}
	return state, err == nil
}
