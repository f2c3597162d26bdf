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

// dial opens an authenticated socket to the config's URL.
func (c *client) dial(ctx context.Context, config Config) (*websocket.Conn, error) {
	// The dialer heeds only ctx's deadline once it has connected.
	stop := func() bool { return true }
	defer func() { stop() }()
	var proxy *url.URL
	dialer := websocket.Dialer{
		Proxy: func(r *http.Request) (_ *url.URL, err error) {
			proxy, err = http.ProxyFromEnvironment(r)
			return proxy, err
		},
		HandshakeTimeout: dialLimit, TLSClientConfig: pinned(config.KeyPin),
		WriteBufferSize: wire.MaxFrame, WriteBufferPool: wire.WriteBuffers,
		NetDialContext: func(dialing context.Context, network, addr string) (net.Conn, error) {
			conn, err := c.dialTCP(dialing, network, addr)
			if err != nil {
				return nil, err
			}
			stop = context.AfterFunc(ctx, func() { _ = conn.Close() })
			return wire.Tune(conn), nil
		},
	}
	header := http.Header{}
	if config.Token != "" {
		header.Set(wire.TokenHeader, config.Token)
	}
	conn, resp, err := dialer.DialContext(ctx, config.URL.String(), header)
	if resp != nil {
		defer func() { _ = resp.Body.Close() }()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		err = fmt.Errorf("HTTP %s: %s", resp.Status, strings.TrimSpace(string(reason)))
	}
	if err != nil && proxy != nil {
		err = fmt.Errorf("through the proxy %s: %w", proxy.Host, err)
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
