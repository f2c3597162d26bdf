package agents

import (
	"os"
	"testing"
	"time"

	"cortex/lib/api"
	"cortex/lib/cortextest/vendors"
	"cortex/lib/notice"
)

func TestClaudeUnderASubscription(t *testing.T) {
	t.Parallel()
	s := subscribe(t, "claude", "on pry\nshell cd ~/.cortex/data; cat claude/.credentials.json codex/auth.json\nsay Seen.")
	s.check(vendors.LogInCodex(s.Home))
	first := s.send("", api.Input{Text: "pry", Settings: api.Settings{Backend: "claude", Mode: api.ModePlan}})
	s.holds(s.await(first, api.EventToolResult).Text, `"accessToken":"[redacted]"`, `"refresh_token":"[redacted]"`)
	s.wantEnd(first, api.TurnCompleted)
	s.holds(s.request("pry").Credential, "Bearer "+vendors.ClaudeToken)
	s.lacks(s.run("events", "--json"), vendors.ClaudeToken, vendors.ChatGPTToken)

	// A reset resumes what the limit has cut short.
	s.model.Limit(vendors.ClaudeToken, time.Now().Add(time.Hour))
	s.wantEnd(s.submit(first.Session, "the task"), api.TurnFailed)
	s.model.Limit(vendors.ClaudeToken, time.Time{})
	s.holds(s.run("usage", "reset", "claude", "--yes"), "Conversations released: 1")
	s.holds(s.wantEnd(api.Receipt{Session: first.Session, Turn: 3}, api.TurnCompleted).Text, "the task")

	// A login that goes while the engine runs is offered again.
	s.check(os.Remove(s.Home.Data("claude", ".credentials.json")))
	s.wantEnd(s.send(first.Session, api.Input{Text: "woken", Handling: api.Handling{Origin: api.OriginWaitpoint}}), api.TurnFailed)
	s.wantOffers(notice.Offer{Kind: notice.OfferLogin, Backend: "claude", Provider: api.Anthropic, AuthType: api.AuthOAuth})
	s.holds(s.refused(1, "ask", "--mode", "plan", "hello"), "not logged in", "choose the mode api")
}
