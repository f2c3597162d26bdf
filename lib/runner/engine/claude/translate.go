package claude

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"cortex/lib/api"
	"cortex/lib/runner/engine"
)

// A translator turns Claude's lines into events.
type translator struct {
	account account
	calls   map[string]string // the tool's name, for each call that awaits its result
	refused bool              // the endpoint has refused our credentials in this turn
	warned  bool              // that the tools are missing
}

func notice(format string, args ...any) api.Event {
	return api.Event{Type: api.EventNotice, Text: fmt.Sprintf(format, args...)}
}

func (t *translator) translate(l line) []api.Event {
	switch {
	case l.Type == "assistant" && !l.IsAPIError, l.Type == "user": // the result repeats an API error
		return t.content(l)
	case l.Type == "result":
		return append(usage(l), t.end(l))
	case l.Subtype == "api_retry":
		return t.retry(l)
	case l.Subtype == "init":
		return t.missingTools(l)
	case l.Subtype == "compact_boundary":
		return []api.Event{notice("Claude has summarised the conversation to make room")}
	}
	return nil
}

func (t *translator) content(l line) (events []api.Event) {
	for _, b := range l.Message.Content {
		e := api.Event{Parent: l.Parent}
		switch {
		case b.Type == "text" && b.Text != "" && l.Type == "assistant":
			e.Type, e.Text = api.EventText, b.Text
		case b.Type == "thinking" && b.Thinking != "":
			e.Type, e.Text = api.EventThinking, b.Thinking
		case b.Type == "tool_use":
			t.calls[b.ID] = strings.TrimPrefix(b.Name, "mcp__"+engine.CoreTools+"__")
			e.Type, e.Tool = api.EventToolCall, api.ToolUse{ID: b.ID, Name: t.calls[b.ID], Input: b.Input}
		case b.Type == "tool_result":
			e.Type, e.Text = api.EventToolResult, b.resultText()
			e.Tool = api.ToolUse{ID: b.ToolUseID, Name: t.calls[b.ToolUseID], Failed: b.IsError}
			delete(t.calls, b.ToolUseID)
		default:
			continue
		}
		events = append(events, e)
	}
	return events
}

func usage(l line) (events []api.Event) {
	for _, model := range slices.Sorted(maps.Keys(l.Spent)) {
		spent := l.Spent[model]
		events = append(events, api.Event{Type: api.EventUsage, Usage: &api.Usage{
			Model:            model,
			InputTokens:      spent.InputTokens,
			OutputTokens:     spent.OutputTokens,
			CacheReadTokens:  spent.CacheReadInputTokens,
			CacheWriteTokens: spent.CacheCreationInputTokens,
			CostUSD:          spent.CostUSD,
		}})
	}
	return events
}

func (t *translator) end(l line) api.Event {
	refused := t.refused || l.APIErrorStatus == http.StatusUnauthorized
	t.refused = false
	if !l.IsError {
		return api.Event{Type: api.EventEnd, Status: api.TurnCompleted, Text: l.Result}
	}
	cause := &api.Error{Message: cmp.Or(l.Result, strings.Join(l.Errors, "; "), "Claude ended the turn with "+l.Subtype)}
	if refused {
		cause = t.account.refused()
	}
	return api.Event{Type: api.EventEnd, Status: api.TurnFailed, Error: cause}
}

func (t *translator) retry(l line) []api.Event {
	if l.ErrorStatus == http.StatusUnauthorized {
		// Claude would go on for three minutes. One retry is enough for it to renew a login.
		t.refused = l.Attempt > 1
		return nil
	}
	fault := "cannot reach " + t.account.host
	if l.ErrorStatus != 0 {
		fault = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", t.account.host, l.ErrorStatus, http.StatusText(l.ErrorStatus)))
	}
	delay := (time.Duration(l.RetryDelayMS) * time.Millisecond).Round(100 * time.Millisecond)
	return []api.Event{notice("%s; retry %d of %d in %s", fault, l.Attempt, l.MaxRetries, delay)}
}

// missingTools speaks once, though init comes with every turn.
func (t *translator) missingTools(l line) []api.Event {
	for _, server := range l.Servers {
		if server.Name == engine.CoreTools && server.Status == "failed" && !t.warned {
			t.warned = true
			return []api.Event{notice("cortex-mcp did not start, so the agent has no tools for devices")}
		}
	}
	return nil
}
