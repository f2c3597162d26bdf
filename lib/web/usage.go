package web

import (
	"context"
	"net/http"
	"time"

	"cortex/lib/api"
)

// A shownUsage has the words that the command line and chat use too.
type shownUsage struct {
	api.ProviderUsage
	Titles       []string `json:"titles"`                 // of its windows
	HeldBy       []string `json:"heldBy,omitempty"`       // and of its throttle's
	ResetWarning string   `json:"resetWarning,omitempty"` // what to agree to before a reset
}

func describingUsage(read func(context.Context, string) ([]api.ProviderUsage, error)) func(*http.Request) ([]shownUsage, error) {
	return func(r *http.Request) ([]shownUsage, error) {
		providers, err := read(r.Context(), "")
		list := make([]shownUsage, len(providers))
		for i, p := range providers {
			list[i] = describeUsage(p)
		}
		return list, err
	}
}

func describeUsage(p api.ProviderUsage) shownUsage {
	shown := shownUsage{ProviderUsage: p, Titles: []string{}}
	for _, w := range p.Windows {
		shown.Titles = append(shown.Titles, w.Title())
	}
	if p.Throttle != nil {
		for _, w := range p.Throttle.Windows {
			shown.HeldBy = append(shown.HeldBy, w.Title())
		}
	}
	if p.Resets.Count > 0 {
		shown.ResetWarning = p.ResetWarning(time.Now())
	}
	return shown
}

func (s *server) resume(ctx context.Context, throttle api.Throttle) ([]api.Throttle, error) {
	return s.runner.ResumeNow(ctx, throttle.Provider)
}

type spentReset struct {
	api.ResetResult
	Text string `json:"text"`
}

func (s *server) spendReset(ctx context.Context, request api.ResetRequest) (spentReset, error) {
	result, err := s.runner.SpendReset(ctx, request)
	return spentReset{result, result.Text()}, err
}

type costChart struct {
	api.CostReport
	Today string `json:"today"` // on the hub, whose days these are
}

func (s *server) costs(r *http.Request) (costChart, error) {
	days, err := number(r, "days", 30)
	if err != nil {
		return costChart{}, err
	}
	report, err := s.runner.Costs(r.Context(), api.CostQuery{By: api.ByDayAndModel, Days: days})
	return costChart{report, time.Now().Format(time.DateOnly)}, err
}
