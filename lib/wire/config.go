package wire

// ClientConfig is cortex-client.json: how a device finds its hub, and who it is there.
type ClientConfig struct {
	ServerHost string `json:"serverHost,omitempty"`
	ServerPort int    `json:"serverPort,omitempty"`
	ServerURL  string `json:"serverUrl,omitempty"`
	// ServerKey is the hub's KeyPin. With it the device speaks TLS, and trusts that key alone.
	ServerKey  string `json:"serverKey,omitempty"`
	Token      string `json:"clientToken,omitempty"`
	DeviceName string `json:"deviceName,omitempty"`
}
