package gateway

import (
	"crypto/subtle"
	"fmt"
	"net/http"

	"github.com/gorilla/websocket"

	"cortex/lib/api"
	"cortex/lib/service"
	"cortex/lib/wire"
)

// isShared compares hashes, so that its time depends on neither the token nor its length.
func (c config) isShared(token string) bool {
	return c.token != "" && subtle.ConstantTimeCompare([]byte(api.HashToken(token)), []byte(api.HashToken(c.token))) == 1
}

// checkToken says why a token that is good for the port is not good for this name.
func (g *gateway) checkToken(token, device string) *websocket.CloseError {
	switch owner := g.tokens.Owner(token); {
	case owner == device, owner == "" && g.currentConfig().isShared(token) && g.tokens.Hash(device) == "":
		return nil
	case owner != "":
		return &websocket.CloseError{Code: websocket.ClosePolicyViolation, Text: fmt.Sprintf("this token is only for the device %q", owner)}
	}
	if s, _ := g.lookUp(device); s.conn != nil {
		return errAlreadyConnected
	}
	return &websocket.CloseError{Code: websocket.ClosePolicyViolation, Text: "this device has a token of its own, and refuses the shared one"}
}

var errAlreadyConnected = &websocket.CloseError{Code: wire.CloseAlreadyConnected, Text: "Device already connected"}

// serveToken replaces or revokes a device's token. A connection that it has already stays.
func (g *gateway) serveToken(w http.ResponseWriter, r *http.Request) {
	var token api.DeviceToken
	err := service.Decode(w, r, 1<<10, &token)
	if err == nil {
		err = g.tokens.Set(token.Device, token.Hash)
	}
	if err != nil {
		service.Fail(w, err)
		return
	}
	service.Reply(w, token)
}
