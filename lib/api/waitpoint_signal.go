package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"cortex/lib/wire"
)

// SignalPath is the runner's route for signals.
const SignalPath = "/v1/signals"

// A SignalRequest is a signal that is sent, not written.
type SignalRequest struct {
	wire.Signal
	// Key makes the request safe to repeat. It counts as the file KEY.json would.
	Key string `json:"key,omitempty"`
}

// A SignalReceipt says that a signal is on disk.
type SignalReceipt struct {
	State     WaitpointState `json:"state"`
	Duplicate bool           `json:"duplicate,omitempty"`
}

// Signal signals a waitpoint. A refusal is an *Error, whose Status says why.
func (r *Runner) Signal(ctx context.Context, request SignalRequest) (SignalReceipt, error) {
	return call[SignalReceipt](ctx, r.client, http.MethodPost, SignalPath, request)
}

// SignalAt is Signal for a route that something else serves or forwards, at an HTTP address.
func (r *Runner) SignalAt(ctx context.Context, address string, request SignalRequest) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{CheckRedirect: r.http.CheckRedirect}).Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return r.refusal(resp)
	}
	return nil
}
