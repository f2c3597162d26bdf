package client

import (
	"context"
	"net/http"

	"github.com/gorilla/websocket"

	"cortex/client/dial"
	"cortex/lib/wire"
)

// dial opens an authenticated socket to the config's URL.
func (c *client) dial(ctx context.Context, config Config) (*websocket.Conn, error) {
	header := http.Header{}
	if config.Token != "" {
		header.Set(wire.TokenHeader, config.Token)
	}
	return dial.Socket(ctx, c.dialTCP, config.URL, config.KeyPin, header)
}
