// Package dial reaches a hub: through the environment's proxy, and trusting a pinned key if there is one.
package dial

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

// Limit covers the name lookup, TCP, TLS and the upgrade.
const Limit = 10 * time.Second

// A Refusal is an HTTP answer in place of a socket.
type Refusal struct {
	Status int
	Body   string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("HTTP %d %s: %s", r.Status, http.StatusText(r.Status), r.Body)
}

// TCP is net.Dialer's DialContext, or a test's.
type TCP func(ctx context.Context, network, addr string) (net.Conn, error)

// Socket opens a WebSocket. It follows no redirect.
func Socket(ctx context.Context, tcp TCP, hub *url.URL, pin string, header http.Header) (*websocket.Conn, error) {
	// The dialer heeds only ctx's deadline once it has connected.
	stop := func() bool { return true }
	defer func() { stop() }()
	var proxy *url.URL
	dialer := websocket.Dialer{
		Proxy: func(r *http.Request) (_ *url.URL, err error) {
			proxy, err = http.ProxyFromEnvironment(r)
			return proxy, err
		},
		HandshakeTimeout: Limit, TLSClientConfig: Pinned(pin),
		WriteBufferSize: wire.MaxFrame, WriteBufferPool: wire.WriteBuffers,
		NetDialContext: func(dialing context.Context, network, addr string) (net.Conn, error) {
			conn, err := tcp(dialing, network, addr)
			if err != nil {
				return nil, err
			}
			stop = context.AfterFunc(ctx, func() { _ = conn.Close() })
			return wire.Tune(conn), nil
		},
	}
	conn, resp, err := dialer.DialContext(ctx, hub.String(), header)
	if resp != nil {
		defer func() { _ = resp.Body.Close() }()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		err = &Refusal{resp.StatusCode, strings.TrimSpace(string(reason))}
	}
	if err != nil && proxy != nil {
		err = fmt.Errorf("through the proxy %s: %w", proxy.Host, err)
	}
	return conn, err
}

// Pinned trusts one key in place of the public authorities, or those if there is no pin.
func Pinned(pin string) *tls.Config {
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
