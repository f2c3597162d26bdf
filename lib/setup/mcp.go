package setup

import (
	"fmt"

	"cortex/lib/home"
)

// The settings in config/.env for MCP over HTTP.
const (
	MCPAddrVariable  = "CORTEX_MCP_ADDR"
	MCPTokenVariable = "CORTEX_MCP_TOKEN"
)

// DefaultMCPAddr is the port of cortex-mcp.socket.
const DefaultMCPAddr = "127.0.0.1:3005"

// ParseLoopback returns IP:PORT for that, localhost:PORT or :PORT. It refuses an address that other
// machines could reach, since a token would cross the network in the clear.
func ParseLoopback(text string) (string, error) {
	addr, err := parseLocal(text)
	if err != nil || !addr.Addr().IsLoopback() {
		return "", fmt.Errorf("%q is not a loopback address with a port, such as %s; other machines can use `ssh -L`", text, DefaultMCPAddr)
	}
	return addr.String(), nil
}

// MCPAddr returns the address that the settings give cortex-mcp.socket.
func MCPAddr(env home.Env) (string, error) {
	return addrIn(env, MCPAddrVariable, DefaultMCPAddr, ParseLoopback)
}

// MCPToken returns the bearer token in config/.env, which it adds if there is none. The environment
// does not count: clients keep their copy there.
func MCPToken(dir home.Dir) (string, error) { return bearerToken(dir, MCPTokenVariable) }
