package api

import (
	"context"
	"net/http"
)

// An Engine is a backend's program, as the runner finds it.
type Engine struct {
	Backend string `json:"backend"`
	Package string `json:"package"`        // at npm
	Path    string `json:"path,omitempty"` // empty if it is not installed
	Version string `json:"version,omitempty"`
	Problem *Error `json:"problem,omitempty"`
}

// Engines starts each backend's program to learn its version.
func (r *Runner) Engines(ctx context.Context) ([]Engine, error) {
	return call[[]Engine](ctx, r.client, http.MethodGet, "/v1/engines", nil)
}

// A Reach is what a new SSH login to a device has found.
type Reach struct {
	Host      string `json:"host"`
	Installed bool   `json:"installed"`
}

// Reach logs in to a device as the hub would unattended, and changes nothing there.
func (l *Lifecycle) Reach(ctx context.Context, device string) (Reach, error) {
	return call[Reach](ctx, l.client, http.MethodGet, "/v1/reach/"+segment(device), nil)
}
