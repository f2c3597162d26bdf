package api

import (
	"context"
	"net"
	"net/http"
	"time"
)

// A SignIn is a browser that the dashboard admits.
type SignIn struct {
	ID        string    `json:"id"`
	Browser   string    `json:"browser"` // as it described itself
	CreatedAt time.Time `json:"createdAt"`
	UsedAt    time.Time `json:"usedAt"`            // to the hour
	Current   bool      `json:"current,omitempty"` // it is the one that asks
}

// A SignInLink signs one browser in.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
	Loopback  bool      `json:"loopback,omitempty"` // no other machine can open it
	QR        []string  `json:"qr"`                 // the rows of its QR code, in which 1 is dark
}

// AllSignIns is the id that revokes every sign-in, and every link that is yet to be used.
const AllSignIns = "all"

// Web is the client of cortex-web.
type Web struct{ *client }

// NewWeb returns a client for the dashboard on a TCP address.
func NewWeb(addr, token string) *Web {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return &Web{&client{daemon: "web", http: &http.Client{
		Transport:     bearer{addr, token, &http.Transport{DialContext: dial}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}}
}

type bearer struct {
	host, token string
	next        http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Host = b.host
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(req)
}

// NewLink makes a one-time link.
func (w *Web) NewLink(ctx context.Context) (SignInLink, error) {
	return call[SignInLink](ctx, w.client, http.MethodPost, "/api/sign-ins/links", nil)
}

// SignIns lists the browsers that are signed in, oldest first.
func (w *Web) SignIns(ctx context.Context) ([]SignIn, error) {
	return call[[]SignIn](ctx, w.client, http.MethodGet, "/api/sign-ins", nil)
}

// Revoke signs out the browser with that id, or AllSignIns, and returns those that it did.
func (w *Web) Revoke(ctx context.Context, id string) ([]SignIn, error) {
	return call[[]SignIn](ctx, w.client, http.MethodDelete, "/api/sign-ins/"+segment(id), nil)
}
