package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
)

// A DeviceToken is all that the gateway learns of a device's own token.
type DeviceToken struct {
	Device string `json:"device"`
	Hash   string `json:"hash"`
}

// HashToken needs no salt or stretching, as tokens are random.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// TokenHash returns the hash of a device's own token, or "".
func (g *Gateway) TokenHash(ctx context.Context, device string) (string, error) {
	token, err := call[DeviceToken](ctx, g.client, http.MethodGet, "/v1/token?device="+url.QueryEscape(device), nil)
	return token.Hash, err
}

// SetToken makes the token with that hash the only one good for a device. An empty hash revokes it.
func (g *Gateway) SetToken(ctx context.Context, device, hash string) error {
	_, err := call[DeviceToken](ctx, g.client, http.MethodPut, "/v1/token", DeviceToken{device, hash})
	return err
}
