package browser

import (
	"context"

	"cortex/lib/home"
	"cortex/lib/runner/engine"
)

type Manager struct{}

func New(home.Dir, []string) *Manager                { return nil }
func (*Manager) Check(context.Context, string) error { return nil }
func (*Manager) Server(session, device string) (engine.MCPServer, error) {
	return engine.MCPServer{}, nil
}
func (*Manager) Close() {}
