package setup

import (
	"fmt"

	"cortex/lib/home"
)

// The settings in config/.env for the dashboard.
const (
	WebAddrVariable    = "CORTEX_WEB_ADDR"
	WebTokenVariable   = "CORTEX_WEB_TOKEN"
	WebURLVariable     = "CORTEX_WEB_URL"
	WebPreviewVariable = "CORTEX_WEB_PREVIEW_URL"
)

// DefaultWebAddr is the port of cortex-web.socket.
const DefaultWebAddr = "127.0.0.1:3004"

// ParseWebAddr returns IP:PORT for that, localhost:PORT or :PORT. Only an IP that is spelt out leaves loopback.
func ParseWebAddr(text string) (string, error) {
	addr, err := parseLocal(text)
	if err != nil {
		return "", fmt.Errorf("%q is not an IP address with a port, such as %s", text, DefaultWebAddr)
	}
	return addr.String(), nil
}

// WebAddr returns the address that the settings give cortex-web.socket.
func WebAddr(env home.Env) (string, error) {
	return addrIn(env, WebAddrVariable, DefaultWebAddr, ParseWebAddr)
}

// WebToken is MCPToken for the dashboard's API.
func WebToken(dir home.Dir) (string, error) { return bearerToken(dir, WebTokenVariable) }
