//go:build !linux

package sandbox

import (
	"context"
	"errors"

	"cortex/client/workspace/confined"
	"cortex/lib/wire"
)

// A Sandbox runs nothing here: no way is known to confine a command, and to be sure of ending all that it starts.
type Sandbox struct{}

var errUnsupported = errors.New("commands need Linux; this system offers the file tools only")

// Probe always fails.
func Probe(context.Context, Config) (*Sandbox, error) { return nil, errUnsupported }

// Run always fails.
func (*Sandbox) Run(context.Context, confined.Folder, string, wire.WorkspaceExecParams, func() error) (wire.WorkspaceExecResult, error) {
	return wire.WorkspaceExecResult{}, errUnsupported
}
