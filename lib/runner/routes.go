package runner

import (
	"cmp"
	"net/http"

	"cortex/lib/api"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/session"
	"cortex/lib/service"
)

// maxRequestSize has room for a prompt whose every byte JSON escapes.
const maxRequestSize = 7 * api.MaxPromptSize

type handlers struct {
	sessions *session.Store
	backends engine.Backends
}

func routes(sessions *session.Store, backends engine.Backends) *http.ServeMux {
	h := handlers{sessions, backends}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/prompts", replying(h.submit))
	mux.HandleFunc("GET /v1/sessions", h.listSessions)
	mux.HandleFunc("GET /v1/sessions/{id}/events", h.streamEvents)
	mux.HandleFunc("POST /v1/sessions/{id}/stop", replying(h.stop))
	mux.HandleFunc("POST /v1/stop-all", replying(h.stopAll))
	mux.HandleFunc("GET /v1/login-command", replying(h.loginCommand))
	return mux
}

// replying sends what a handler returns.
func replying(handle func(http.ResponseWriter, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if reply, err := handle(w, r); err != nil {
			service.Fail(w, err)
		} else {
			service.Reply(w, reply)
		}
	}
}

func (h handlers) submit(w http.ResponseWriter, r *http.Request) (any, error) {
	var prompt api.Prompt
	if err := service.Decode(w, r, maxRequestSize, &prompt); err != nil {
		return nil, err
	}
	return h.sessions.Submit(r.Context(), prompt.Session, prompt.Key, prompt.Input)
}

func (h handlers) stop(w http.ResponseWriter, r *http.Request) (any, error) {
	s, err := h.sessions.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	var request api.StopRequest
	if r.ContentLength != 0 {
		if err := service.Decode(w, r, maxRequestSize, &request); err != nil {
			return nil, err
		}
	}
	return s.Stop(r.Context(), request.Turn)
}

func (h handlers) stopAll(_ http.ResponseWriter, r *http.Request) (any, error) {
	return h.sessions.StopAll(r.Context())
}

func (h handlers) loginCommand(_ http.ResponseWriter, r *http.Request) (any, error) {
	backend, err := h.backends.Get(cmp.Or(r.FormValue("backend"), defaultBackend))
	if err != nil {
		return nil, err
	}
	return backend.LoginCommand()
}
