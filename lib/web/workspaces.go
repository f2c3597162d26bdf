package web

import (
	"context"
	"net/http"

	"cortex/lib/api"
	"cortex/lib/service"
	"cortex/lib/web/remote"
)

func (s *server) routeWorkspaces(mux *http.ServeMux) {
	const root = "/api/remote-workspace"
	mux.HandleFunc("GET "+root, replying(asking(s.remote.Overview)))
	mux.HandleFunc("GET "+root+"/runtimes", replying(asking(under("runtimes", s.remote.Runtimes))))
	mux.HandleFunc("GET "+root+"/sessions", replying(asking(under("sessions", s.remote.List))))
	mux.HandleFunc("POST "+root+"/pairing", failing(s.newPairingCode))
	mux.HandleFunc("POST "+root+"/sessions", failing(s.newWorkspaceSession))
	mux.HandleFunc("POST "+root+"/sessions/{id}/prompt", failing(s.promptWorkspaceSession))
	mux.HandleFunc("DELETE "+root+"/sessions/{id}", replying(byPath("id", func(ctx context.Context, id string) (any, error) {
		return done, s.remote.End(ctx, id)
	})))
	mux.HandleFunc("DELETE "+root+"/devices/{id}", replying(byPath("id", func(ctx context.Context, id string) (any, error) {
		_, err := s.gateway.RevokeComputer(ctx, id)
		return done, err
	})))
}

// under puts a call's result under a key.
func under[Out any](key string, call func(context.Context) (Out, error)) func(context.Context) (map[string]Out, error) {
	return func(ctx context.Context) (map[string]Out, error) {
		value, err := call(ctx)
		return map[string]Out{key: value}, err
	}
}

func (s *server) newPairingCode(w http.ResponseWriter, r *http.Request) error {
	var request api.PairingRequest
	if err := decodeOptional(w, r, &request); err != nil {
		return err
	}
	code, err := s.gateway.NewPairingCode(r.Context(), request)
	if err == nil {
		replyWith(w, http.StatusCreated, code)
	}
	return err
}

func (s *server) newWorkspaceSession(w http.ResponseWriter, r *http.Request) error {
	var request remote.Request
	if err := service.Decode(w, r, maxRequest, &request); err != nil {
		return err
	}
	session, err := s.remote.Create(r.Context(), request)
	if err == nil {
		replyWith(w, http.StatusCreated, session)
	}
	return err
}

func (s *server) promptWorkspaceSession(w http.ResponseWriter, r *http.Request) error {
	var body struct{ Prompt string }
	if err := service.Decode(w, r, 7*remote.MaxPrompt, &body); err != nil {
		return err
	}
	session, err := s.remote.Prompt(r.Context(), r.PathValue("id"), body.Prompt)
	if err == nil {
		replyWith(w, http.StatusAccepted, session)
	}
	return err
}
