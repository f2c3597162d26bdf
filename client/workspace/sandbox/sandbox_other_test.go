//go:build !linux

package sandbox

import (
	"errors"
	"testing"

	"cortex/client/workspace/confined"
	"cortex/lib/wire"
)

// This shows a refusal, and is no evidence of confinement.
func TestCommandsAreRefused(t *testing.T) {
	s, probed := Probe(t.Context(), Config{})
	_, ran := s.Run(t.Context(), confined.Folder{}, "", wire.WorkspaceExecParams{Command: []string{"whoami"}}, nil)
	if !errors.Is(probed, errUnsupported) || !errors.Is(ran, errUnsupported) {
		t.Errorf("probe: %v; run: %v", probed, ran)
	}
}
