package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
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

// SetToken makes the token with that hash the only one good for a device, and returns the hash it
// had. An empty hash revokes it.
func (g *Gateway) SetToken(ctx context.Context, device, hash string) (before string, err error) {
	old, err := call[DeviceToken](ctx, g.client, http.MethodPut, "/v1/token", DeviceToken{device, hash})
	return old.Hash, err
}
