package browser

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// relay joins a session's browser tools to a device's Chrome, which it opens if need be. The tools
// connect again at their next use, so an engine never has to know that Chrome was closed.
func (m *Manager) relay(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(m.credential)) != 1 {
		http.Error(w, "this port is for Cortex's own sessions", http.StatusUnauthorized)
		return
	}
	session, device := r.URL.Query().Get("session"), r.URL.Query().Get("device")
	l := m.lease(device)
	at, err := l.take(r.Context(), session)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway) // the tools pass it on to the model
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = &url.URL{Scheme: "http", Host: "127.0.0.1", Path: at.path}, ""
			p.Out.Header.Del("Authorization")
		},
		Transport: over(renewing{m.chrome(session, device).Dial(r.Context(), device, at.port), l}),
	}
	proxy.ServeHTTP(w, r)
}

// A renewing connection counts what is sent to Chrome as use. What Chrome reports by itself is none.
type renewing struct {
	net.Conn
	lease *lease
}

func (c renewing) Write(p []byte) (int, error) {
	c.lease.renew()
	return c.Conn.Write(p)
}
