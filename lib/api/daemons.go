package api

import (
	"context"

	"cortex/lib/home"
)

// Daemons lists the hub's daemons, each before those that call it. NAME is the binary cortex-NAME,
// and listens on run/NAME.sock.
var Daemons = []string{"gateway", "lifecycle", "runner"}

// MCPPath is where cortex-mcp serves on its TCP port. It has no socket, and is not among Daemons.
const MCPPath = "/mcp"

// MCPURL is the URL for MCP clients of a hub that has bound addr for them.
func MCPURL(addr string) string { return "http://" + addr + MCPPath }

// DaemonHealth asks one of Daemons how it is.
func DaemonHealth(ctx context.Context, dir home.Dir, daemon string) (Health, error) {
	c := newClient(dir, daemon)
	defer c.http.CloseIdleConnections()
	return c.Health(ctx)
}
