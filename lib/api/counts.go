package api

import (
	"context"
	"net/http"
)

// CommandCounts are since the gateway started.
type CommandCounts struct {
	Started map[string]int `json:"started"` // by device
	Ended   map[string]int `json:"ended"`   // ok, failed or error
	Seconds float64        `json:"seconds"`
}

// Counts returns the gateway's.
func (g *Gateway) Counts(ctx context.Context) (CommandCounts, error) {
	return call[CommandCounts](ctx, g.client, http.MethodGet, "/v1/counts", nil)
}

// RunCounts say what the runner is doing.
type RunCounts struct {
	Running   int                `json:"running"` // sessions
	Paused    int                `json:"paused"`
	Queued    int                `json:"queued"`    // prompts
	Throttled int                `json:"throttled"` // providers
	Turns     map[TurnStatus]int `json:"turns"`     // since it started
}

// Counts returns the runner's.
func (r *Runner) Counts(ctx context.Context) (RunCounts, error) {
	return call[RunCounts](ctx, r.client, http.MethodGet, "/v1/counts", nil)
}
