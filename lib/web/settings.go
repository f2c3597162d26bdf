package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"cortex/lib/api"
)

func (s *server) models(r *http.Request) (api.Catalogue, error) {
	return s.runner.Models(r.Context(), r.URL.Query().Get("backend"))
}

// awaitLogin returns a login once it is past a step, or as it is before a proxy would give up on the request.
func (s *server) awaitLogin(r *http.Request) (api.Login, error) {
	after, err := number(r, "after", 0)
	if err != nil {
		return api.Login{}, err
	}
	waiting, cancel := context.WithTimeout(r.Context(), pingEvery+5*time.Second)
	defer cancel()
	login, err := s.runner.AwaitLogin(waiting, r.PathValue("id"), after)
	if errors.Is(err, context.DeadlineExceeded) {
		return s.runner.Login(r.Context(), r.PathValue("id"))
	}
	return login, err
}
