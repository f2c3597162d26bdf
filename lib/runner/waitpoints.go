package runner

import (
	"context"
	"io"
	"net/http"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/waitpoint"
	"cortex/lib/service"
	"cortex/lib/wire"
)

func (r *runner) openWaitpoints() (err error) {
	r.waitpoints, err = waitpoint.Open(waitpoint.Config{
		Home: r.dir, Devices: waitpoint.Through(api.NewGateway(r.dir)), Now: time.Now, Turn: r.turnUnderWay,
		Settings: func() home.Settings {
			if settings, err := r.settings.Get(); err == nil {
				return settings
			}
			return home.DefaultSettings // the fault has been reported, and must strand no signal
		},
		Wake: func(ctx context.Context, session, key, text string) error {
			_, err := r.sessions.Submit(ctx, session, key, api.Input{Text: text, Handling: api.Handling{Origin: api.OriginWaitpoint}})
			return err
		},
	})
	return err
}

func (r *runner) turnUnderWay(session string) int {
	if s, err := r.sessions.Get(session); err == nil {
		return s.RunningTurn()
	}
	return 0
}

func (r *runner) routeWaitpoints(mux *http.ServeMux) {
	mux.HandleFunc("POST /v1/waitpoints", taking(r.createWaitpoint))
	mux.HandleFunc("GET /v1/waitpoints", replying(r.listWaitpoints))
	mux.HandleFunc("POST /v1/waitpoints/cancel", taking(r.waitpoints.Cancel))
	mux.HandleFunc("POST /v1/waitpoints/job", taking(r.waitpoints.NoteJob))
	mux.HandleFunc("GET /v1/waitpoints/hold", r.holdWake)
	mux.HandleFunc("POST "+api.SignalPath, r.takeSignal)
	mux.HandleFunc("POST /webhook/signal", r.takeSignal) // as scripts for a Node server have it
}

func (r *runner) createWaitpoint(ctx context.Context, request api.WaitpointRequest) (api.NewWaitpoint, error) {
	if _, err := r.sessions.Get(request.Session); err != nil {
		return api.NewWaitpoint{}, err
	}
	return r.waitpoints.Create(ctx, request)
}

func (r *runner) listWaitpoints(req *http.Request) (any, error) {
	q := api.WaitpointQuery{Session: req.FormValue("session"), ID: req.FormValue("id")}
	if _, err := r.sessions.Get(q.Session); err != nil && q.Session != "" {
		return nil, err
	}
	return r.waitpoints.List(q)
}

// holdWake holds for as long as the request stays open, so a caller that dies leaves nothing behind.
func (r *runner) holdWake(w http.ResponseWriter, req *http.Request) {
	defer r.waitpoints.Hold(wire.JobID(req.FormValue("job")))()
	service.Lines(w)
	<-req.Context().Done()
}

func (r *runner) takeSignal(w http.ResponseWriter, req *http.Request) {
	receipt, err := r.applySignal(req.Body)
	if err != nil {
		service.Fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	service.Reply(w, receipt)
}

func (r *runner) applySignal(body io.Reader) (api.SignalReceipt, error) {
	content, err := io.ReadAll(io.LimitReader(body, wire.MaxSignal+1))
	if err != nil {
		return api.SignalReceipt{}, err
	}
	request, err := waitpoint.Parse(content)
	if err != nil {
		return api.SignalReceipt{}, err
	}
	return r.waitpoints.Signal(request)
}
