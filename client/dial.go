package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"cortex/lib/wire"
)

// dialLimit covers the name lookup, TCP, TLS and the upgrade.
const dialLimit = 10 * time.Second

// dial opens an authenticated socket to a URL of the hub.
func (c *client) dial(ctx context.Context, target *url.URL) (*websocket.Conn, error) {
	// The dialer heeds only ctx's deadline once it has connected.
	stop := func() bool { return true }
	defer func() { stop() }()
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, HandshakeTimeout: dialLimit, TLSClientConfig: pinned(c.KeyPin),
		WriteBufferSize: wire.MaxFrame, WriteBufferPool: wire.WriteBuffers,
		NetDialContext: func(dialing context.Context, network, addr string) (net.Conn, error) {
			conn, err := c.dialTCP(dialing, network, addr)
			if err == nil {
				wire.KeepQueueShort(conn)
				stop = context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	}
	header := http.Header{}
	if c.Token != "" {
		header.Set(wire.TokenHeader, c.Token)
	}
	conn, resp, err := dialer.DialContext(ctx, target.String(), header)
	if resp != nil {
		defer func() { _ = resp.Body.Close() }()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		return nil, fmt.Errorf("HTTP %s: %s", resp.Status, strings.TrimSpace(string(reason)))
	}
	return conn, err
}

// pinned trusts one key in place of the public authorities, or those if there is no pin.
func pinned(pin string) *tls.Config {
	if pin == "" {
		return nil
	}
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			if got := wire.KeyPin(state.PeerCertificates[0]); got != pin {
				return fmt.Errorf("this is not our hub: its key is %s, and serverKey is %s", got, pin)
			}
			return nil
		},
	}
}
