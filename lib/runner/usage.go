package runner

import (
	"net/http"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine/claude"
	"cortex/lib/runner/engine/codex"
	"cortex/lib/runner/engine/pi"
	"cortex/lib/runner/engine/subscription"
	"cortex/lib/runner/usage"
)

func (r *runner) openUsage() *usage.Monitor {
	login := func(backend string) usage.Login {
		return usage.Login{Backend: backend, Source: r.backends[backend].(subscription.Source)}
	}
	return usage.Open(usage.Config{
		Home: r.dir, Throttle: r.throttle, Costs: r.costs,
		Logins: map[string][]usage.Login{
			api.Anthropic:   {login(claude.Name)},
			api.OpenAICodex: {login(codex.Name), login(pi.Name)},
		},
		Settings: func() home.Settings {
			settings, err := r.settings.Get()
			if err != nil { // the broken file may be the one that switches the readings off
				settings.UsageIntervalMs = home.DefaultSettings.UsageIntervalMs
			}
			return settings
		},
	})
}

func (r *runner) routeUsage(mux *http.ServeMux) {
	mux.HandleFunc("GET /v1/usage", replying(func(req *http.Request) (any, error) { return r.usage.List(req.FormValue("provider")) }))
	mux.HandleFunc("POST /v1/usage/refresh", replying(func(req *http.Request) (any, error) {
		if _, err := r.settings.Get(); err != nil {
			return nil, err
		}
		return r.usage.Refresh(req.Context(), req.FormValue("provider"))
	}))
	mux.HandleFunc("POST /v1/usage/reset", taking(r.usage.SpendReset))
}
